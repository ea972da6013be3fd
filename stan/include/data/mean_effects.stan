real<lower=0> prior_mean_effect_sd;                  // of the normal prior on each effect of x on the mean
matrix[2, mean_covariate_count] mean_effect_center;  // their initial estimates; affect efficiency only
matrix[2, mean_covariate_count] mean_effect_scale;   // their standard errors; affect efficiency only
