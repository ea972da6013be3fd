// Latent bivariate VAR(1) with normal margins, measured by indicators.
//
//   responses[t, i] ~ normal(intercept[i] + loading[i] x[t, d], error_sd[i]) for indicator i of variable d
//   x[t] - mu = Phi[t] (x[t - 1] - mu) + e[t]
//   e[t, d] ~ normal(0, scale[t, d])
//   e[t, 1] and e[t, 2] have a Gaussian copula with correlation tanh(z[t])
//   Each of Phi[t, d, j], log(scale[t, d] - scale_floor[d]) and z[t] is constant or follows a random walk
//   At the start of a sequence, x is normal about mu with SDs exp(start_log_sd) and correlation tanh(start_z)
//
// A random walk has independent steps, normal(0, walk_sd[k]) for each grid step.
// A time-varying parameter is sampled by its average over time, and has its prior on its initial value.
// Each variable's indicators reduce to one noisy score, and a Kalman filter integrates x out.
// Functions that end in _jacobian or _lp are changes of variables: they add a log Jacobian, and no prior.
functions {
  #include functions/memory_layout.stan
  #include functions/constraints.stan
  #include functions/normal_density.stan
  #include functions/var.stan
  #include functions/random_walk.stan
  #include functions/indicators.stan
  #include functions/kalman.stan
}
data {
  #include data/priors.stan          // prior_mu_sd, prior_phi_sd, prior_sigma_mean, prior_z_sd
  #include data/indicators.stan      // node_count, responses, is_observed, scored_*, the indicators' priors
  #include data/latent_process.stan  // path_*, scale_floor, the random walks' data, parameter_*, mu_*
  array[node_count, 2] int<lower=0, upper=1> is_present;     // whether the variable has a response
  array[node_count] int<lower=0, upper=1> repeats_previous;  // the previous node's path_index and is_observed
  matrix[node_count, 2] is_scored;                           // present, and not held out
}
transformed data {
  matrix[node_count, 2] is_absent = 1 - to_matrix(is_present);
}
parameters {
  vector[2] mu_raw;
  vector[raw_count] parameter_raw;
  vector[walk_count] walk_sd_raw;
  matrix[N, walk_count] walk_raw;
}
transformed parameters {
  // Entries 1 to 7 are the paths' averages, 8 and 9 the unconstrained shapes, and 10 to 12 start_log_sd and
  // start_z. Then come each indicator's loading, then its log(error_sd - error_floor), then its intercept.
  array[12 + 3 * indicator_count] real parameter_vector
      = to_array_1d(parameter_center + parameter_cholesky * parameter_raw);
  vector[2] mu = transform_mean_jacobian(mu_raw, to_matrix(parameter_vector[1:4], 2, 2, 0), mu_center,
                                         mu_information_cholesky, prior_mu_sd);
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

  // Paths of the latent process: Phi by rows (1 to 4), the unconstrained scales (5 and 6) and z (7)
  array[7] real initial;
  matrix[path_length, 7] paths;
  for (k in 1:7) {
    initial[k] = compute_initial_value(parameter_vector[k], walks, path_walk_index[k]);
    if (path_walk_index[k]) {
      paths[:, k] = rep_vector(initial[k], N) + walks[:, path_walk_index[k]];
    } else {
      paths[:, k] = rep_vector(initial[k], path_length);
    }
  }
  array[4] real phi_initial = initial[1:4];
  real z_initial = initial[7];
  array[2] real start_log_sd = parameter_vector[10:11];
  real start_z = parameter_vector[12];
  mu ~ normal(0, prior_mu_sd);
  phi_initial ~ normal(0, prior_phi_sd);
  z_initial ~ normal(0, prior_z_sd);
  start_log_sd ~ normal(0, 1);
  start_z ~ normal(0, 1);

  // Indicators. Their log density is weighted_mean * x - information * x^2 / 2 plus a constant.
  array[indicator_count] real loading = segment(parameter_vector, 13, indicator_count);
  array[indicator_count] real log_error_excess = segment(parameter_vector, 13 + indicator_count,
                                                         indicator_count);
  array[indicator_count] real intercept = tail(parameter_vector, indicator_count);
  loading ~ normal(0, prior_loading_sd);
  log_error_excess ~ normal(log(prior_sigma_e_median), 1);
  intercept ~ normal(0, prior_mu_sd);
  array[indicator_count] real error_sd;
  for (i in 1:indicator_count) {
    error_sd[i] = error_floor + exp(log_error_excess[i]);
  }
  matrix[node_count, 2] information = compute_indicator_information(is_observed, first_indicator, loading,
                                                                    error_sd);
  matrix[node_count, 2] weighted_mean
      = compute_indicator_weighted_mean(responses, is_observed, first_indicator, intercept, loading,
                                        error_sd);
  target += compute_indicator_log_constant(scored_count, scored_sum, scored_squares, intercept, error_sd);

  // Innovations
  for (d in 1:2) {
    real initial_scale = constrain_scale_lp(initial[4 + d], scale_floor[d]);
    initial_scale ~ exponential(1 / prior_sigma_mean);
  }
  vector[path_length] scale_1 = scale_floor[1] + exp(paths[:, 5]);
  vector[path_length] scale_2 = scale_floor[2] + exp(paths[:, 6]);
  matrix[path_length, 3] innovation_covariance;
  innovation_covariance[:, 1] = square(scale_1);
  innovation_covariance[:, 2] = tanh(paths[:, 7]) .* scale_1 .* scale_2;
  innovation_covariance[:, 3] = square(scale_2);
  array[3] real start_covariance = {exp(2 * start_log_sd[1]), tanh(start_z) * exp(sum(start_log_sd)),
                                    exp(2 * start_log_sd[2])};

  // The scores are x plus normal noise, and the filter integrates x out.
  matrix[node_count, 2] noise_variance = inv(information + is_absent);
  matrix[node_count, 2] scores = weighted_mean .* noise_variance;
  target += 0.5 * dot_product(to_vector(is_scored), to_vector(weighted_mean .* scores));
  for (d in 1:2) {
    scores[:, d] = scores[:, d] - mu[d];
  }
  matrix[path_length, 4] phi = paths[:, 1:4];
  target += compute_kalman_log_density(scores, noise_variance, phi, innovation_covariance, start_covariance,
                                       path_index, is_present, repeats_previous, is_scored);
}
