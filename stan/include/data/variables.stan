int<lower=2> D;                                    // the number of variables
int<lower=0> P;                                    // the number of lags
int<lower=2> S;                                    // the size of the filter's state, D * max(P, 1)
int<lower=1> pair_count;                           // D * (D - 1) / 2
array[D] int<lower=1, upper=D> vine_order;         // the variable at each position of functions/vine.stan
array[pair_count] real<lower=0> prior_vine_shape;  // of each pair's prior, which is read only if D > 2
