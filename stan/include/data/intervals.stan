// The thresholds of all items, after two that stand for the open ends. Interval 1 is the whole line.
int<lower=2> threshold_count;                         // the number of thresholds
int<lower=0> spacing_count;                           // the number of spacing parameters
int<lower=0> gap_count;                               // the number of gaps between free thresholds
matrix[gap_count, spacing_count] gap_basis;           // from the spacing to the log gaps
vector[threshold_count] threshold_center;             // each threshold less its free part
matrix[threshold_count, gap_count] threshold_offset;  // from the gaps to the free part's numerator
matrix[threshold_count, gap_count] threshold_slope;   // from the gaps to its denominator
real<lower=0> prior_spacing_sd;                       // of the normal prior on each spacing parameter

int<lower=1> interval_count;                                               // over all items
array[interval_count] int<lower=1, upper=threshold_count> lower_threshold;  // of each interval
array[interval_count] int<lower=1, upper=threshold_count> upper_threshold;  // of each interval

// Two response levels do not identify a scale, so a normal prior holds the unconstrained scale.
array[D] real<lower=0> scale_anchor_precision;  // that prior's precision; 0 if there is none
array[D] real scale_anchor;                     // its mean
