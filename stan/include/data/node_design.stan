// A row [y[t, 1], y[t, 2], 1, x[t]] for each node, and then one for the row that each chain starts from.
// y is 0 unless it is exact. A chain that starts from the mean has a row of zeros. Normal rows that differ
// only in their values may be replaced by their triangular factor, which has the same cross products.
int<lower=0> mean_covariate_count;                                    // the length of x[t]
matrix[node_count + layer_size[1], 3 + mean_covariate_count] design;  // those rows
array[rows(design)] int<lower=1, upper=set_count> design_set;         // the parameter set of each
int<lower=0, upper=1> has_varying_means;                              // whether a mean has a random walk
array[has_varying_means * node_count] int<lower=1> parent_set;        // that of each node's parent
vector<lower=0, upper=1>[node_count] has_exact_lag;  // whether the previous grid point is known exactly
real<lower=0> prior_mean_effect_sd;                  // of the normal prior on each effect of x on the mean
array[2] int<lower=0> observed_count;                // the rows that data/random_walks.stan indexes
