// A Laplace approximation of a panel's posterior, which affects efficiency only.
int<lower=1> population_raw_count;                                   // the number of sampled coordinates
vector[population_count] population_center;                          // the mode
matrix[population_count, population_raw_count] population_cholesky;  // a factor of the covariance
array[population_count] int<lower=0> population_effect_index;  // whose SD scales each; 0 if none
vector<lower=0>[random_effect_count] prior_share;        // of an average's precision, at the estimated SD
vector<lower=0>[random_effect_count] data_share;         // the rest, times the variance across people
vector<lower=0>[random_effect_count] estimate_variance;  // of one person's estimate
vector[effect_sd_count] effect_sd_center;                // the offset of each SD's coordinate
vector<lower=0>[effect_sd_count] effect_sd_scale;        // the unit of each SD
vector<lower=0>[deviation_count] deviation_information;  // each deviation's precision from the data
vector[deviation_count] deviation_weighted_mean;         // that times its estimate, at a population of 0
matrix[deviation_count, population_count] deviation_slope;  // the slope of that in the population

// The Cholesky factor of the correlations among a person's deviations, in compressed sparse rows.
int<lower=0> correlation_nonzero_count;                                                   // nonzero entries
vector[correlation_nonzero_count] correlation_values;                                     // their values
array[correlation_nonzero_count] int<lower=1, upper=deviation_count> correlation_columns;  // their columns
array[deviation_count + 1] int<lower=1> correlation_row_starts;                           // each row's first

// The regression of a person's weighted means on their other deviations, in compressed sparse rows.
int<lower=0> regression_nonzero_count;                                                  // nonzero entries
vector[regression_nonzero_count] regression_values;                                     // their values
array[regression_nonzero_count] int<lower=1, upper=deviation_count> regression_columns;  // their columns
array[deviation_count + 1] int<lower=1> regression_row_starts;                          // each row's first

// A deviation's information relative to deviation_information: a floor, plus a map from the squares of
// I - Phi in compressed sparse rows.
vector[4 * group_count] identity_entries;           // I, laid out as the coefficients are
vector[deviation_count] relative_precision_floor;   // the value where I - Phi is zero
int<lower=0> relative_precision_nonzero_count;      // nonzero entries of the map
vector[relative_precision_nonzero_count] relative_precision_values;  // their values
array[relative_precision_nonzero_count] int<lower=1> relative_precision_columns;  // their columns
array[deviation_count + 1] int<lower=1> relative_precision_row_starts;  // each row's first
