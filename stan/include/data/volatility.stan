// Mean-reverting volatility. With reverting_count = 0 the log scales are random walks, and the rest is unused.
int<lower=0, upper=2> reverting_count;  // 2 if both variances revert, and otherwise 0
int<lower=0, upper=2> leverage_count;   // the number of those with leverage
array[reverting_count] int<lower=0, upper=leverage_count> leverage_index;  // of each variable; 0 if none
array[reverting_count, N] int<lower=1> time_order;  // each variable's rows in time order, padded to N
array[reverting_count, N] int<lower=1> time_rank;   // the inverse of that permutation

// The two weights of each beta prior.
vector<lower=0>[2] prior_persistence;  // on each persistence
vector<lower=0>[2] prior_reaction;     // on each reaction
vector<lower=0>[2] prior_spillover;    // on each spillover
vector<lower=0>[2] prior_leverage;     // on each (1 + leverage) / 2
