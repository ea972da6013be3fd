// A node is one step of the latent process. Consecutive nodes form sequences, which bridge short gaps.
int<lower=2> node_count;                          // the number of nodes
int<lower=2> indicator_count;                     // over both variables
array[3] int<lower=1> first_indicator;            // of each variable, then indicator_count + 1
matrix[node_count, indicator_count] is_observed;  // 1 or 0
matrix[node_count, indicator_count] responses;    // 0 where missing

// Each indicator's sufficient statistics over the scored nodes, which are all that are not held out.
vector[indicator_count] scored_count;    // the number of responses
vector[indicator_count] scored_sum;      // their sum
vector[indicator_count] scored_squares;  // their sum of squares

real<lower=0> error_floor;           // the lower bound of each measurement error SD
real<lower=0> prior_loading_sd;      // of the normal prior on each loading
real<lower=0> prior_sigma_e_median;  // of the lognormal prior on an error SD's excess over its floor
