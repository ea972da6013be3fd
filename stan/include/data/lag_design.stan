// The nodes in the filter's layers come first. The others are complete: they and their lags are known exactly, so
// they need no filter. If all nodes are complete, the layers and the steps are placeholders.
int<lower=0, upper=node_count> filtered_count;  // the nodes in the layers
int<lower=0> chain_count;                       // the chains that they form
int<lower=0> complete_count;                    // node_count - filtered_count
array[set_count] int<lower=1> step_set;         // the parameter set of each single step

// A row [y[t], 1, x[t]] for each node. Then, for each lag, a block with a row for each chain and one for each
// complete node. y is 0 unless it is exact. A chain that starts from the mean has rows of zeros. Normal rows that
// differ only in their values may be replaced by their triangular factor, which has the same cross products.
int<lower=0> mean_covariate_count;  // the length of x[t]
matrix[node_count + (S %/% D) * (chain_count + complete_count), D + 1 + mean_covariate_count] design;  // those rows
array[rows(design)] int<lower=1> design_set;                        // the parameter set of each
int<lower=0, upper=1> has_varying_means;                            // whether a mean has a random walk
array[has_varying_means * filtered_count] int<lower=1> parent_set;  // that of each node's parent
vector<lower=0, upper=1>[node_count] has_exact_lag;  // whether the node's lags are known exactly
real<lower=0> prior_mean_effect_sd;                  // of the normal prior on each effect of x on the mean
array[2] int<lower=0> observed_count;                // the rows that data/random_walks.stan indexes; none here
