int<lower=0, upper=walk_count> z_walk_index;  // the walk of z; 0 if it has none
int<lower=0, upper=1> z_walk_is_anchored;     // whether that walk is still zero at the first transition
int<lower=0> covariate_count;                 // the number of covariates of z
matrix[N, covariate_count] covariates;        // their values at each transition
real<lower=0> prior_beta_sd;                  // of the normal prior on each of their effects
vector<lower=0>[covariate_count] beta_scale;  // the effects' standard errors; affect efficiency only
