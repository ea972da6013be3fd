// y[i, t] = mu[i] + Phi[i] (y[i, t - 1] - mu[i]) + e[i, t] for person i, with a Gaussian copula.
// Each person's means, coefficients, log scales and atanh(rho) are normal about the population's.
// The margins are normal.
functions {
  #include functions/memory_layout.stan
  #include functions/normal_density.stan
  #include functions/random_walk.stan
  #include copulas/gaussian.stan
}
data {
  #include multilevel/data.stan
  #include multilevel/exact_data.stan
}
transformed data {
  #include multilevel/indices.stan
}
parameters {
  vector[population_raw_count] population_raw;
  vector[effect_sd_count] effect_sd_raw;
  vector[deviation_count] deviation_raw;
  vector[walk_count] walk_sd_raw;
  matrix[N, walk_count] walk_raw;
}
transformed parameters {
  #include multilevel/transformed.stan
  vector[walk_count] walk_sd = transform_step_sds_jacobian(walk_sd_raw, walk_sd_floor, walk_information,
                                                           elapsed);
}
model {
  // Random walks. Normal basis weights are equivalent to normal steps with the same SD.
  matrix[N, walk_count] walks;
  for (k in 1:walk_count) {
    real step_sd = walk_sd[k];
    vector[N] basis_weights = scale_basis_weights_lp(walk_raw[:, k], step_sd, walk_information[k],
                                                     basis_group, basis_group_size, basis_group_squares);
    step_sd ~ exponential(1 / prior_walk_sd_mean[k]);
    basis_weights ~ zero_mean_normal(step_sd);
    walks[:, k] = build_random_walk(basis_weights, elapsed, basis_values, basis_columns, basis_row_starts);
  }

  #include multilevel/effects.stan
  #include multilevel/residuals.stan
  #include multilevel/normal_margins.stan
  #include multilevel/exact_likelihood.stan
}
