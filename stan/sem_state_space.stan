// Latent bivariate VAR(1) with normal margins, measured by items that may be ordinal or censored.
//
//   v[t, i] ~ normal(intercept[i] + loading[i] x[t, d], error_sd[i]) for item i of variable d
//   The response is v[t, i], or the interval that holds this value
//   x[t] - mu = Phi[t] (x[t - 1] - mu) + e[t]
//   e[t, d] ~ normal(0, scale[t, d])
//   e[t, 1] and e[t, 2] have a Gaussian copula with correlation tanh(z[t])
//   Each of Phi[t, d, j], log(scale[t, d] - scale_floor[d]) and z[t] is constant or follows a random walk
//   At the start of a run, x is normal about mu with SDs exp(start_log_sd) and correlation tanh(start_z)
//
// A random walk has independent steps, normal(0, walk_sd[k]) for each grid step.
// A time-varying parameter is sampled by its average over time, and has its prior on its initial value.
// The filter integrates x out. The steps across a gap take the parameters of the row that they lead to.
// Functions that end in _jacobian or _lp are changes of variables: they add a log Jacobian, and no prior.
functions {
  #include functions/memory_layout.stan
  #include functions/constraints.stan
  #include functions/normal_density.stan
  #include functions/var.stan
  #include functions/random_walk.stan
  #include functions/thresholds.stan
  #include functions/filter.stan
  #include functions/state_space.stan
}
data {
  #include data/filter.stan              // the nodes, their steps and their items
  #include data/thresholds.stan          // the intervals, prior_spacing_sd
  #include data/priors.stan              // prior_mu_sd, prior_phi_sd, prior_sigma_mean, prior_z_sd
  array[2] int<lower=0> observed_count;  // transitions with a response for each variable
  #include data/random_walks.stan        // N, elapsed, prior_walk_sd_mean, basis_*

  matrix[node_count, item_count] exact_values;                         // 0 for any other response
  vector<lower=0>[item_count] scored_exact_count;                      // exact responses in the likelihood
  array[interval_count] int<lower=1, upper=item_count> interval_item;  // the item of each interval
  real<lower=0> error_floor;           // the lower bound of each measurement error SD
  real<lower=0> prior_loading_sd;      // of the normal prior on each loading
  real<lower=0> prior_sigma_e_median;  // of the lognormal prior on an error SD's excess over its floor

  // The seven paths are Phi by rows, the two unconstrained scales and z.
  array[7] int<lower=0, upper=walk_count> path_walk_index;  // the walk of each; 0 if it is constant
  int<lower=set_count - 1, upper=set_count - 1> path_length;  // N if there is a walk, and otherwise 1
  array[2] real<lower=0> scale_floor;                       // the lower bound of each innovation scale

  // A Laplace approximation of parameter_vector. A fixed entry has a row of zeros, and its value as center.
  int<lower=7> raw_count;                                                     // the sampled coordinates
  vector[12 + 3 * item_count + spacing_count] parameter_center;               // the mode
  matrix[12 + 3 * item_count + spacing_count, raw_count] parameter_cholesky;  // a factor of the covariance
  vector[2] mu_center;                   // the initial estimate of mu
  matrix[2, 2] mu_information_cholesky;  // upper Cholesky factor of the precision of (I - Phi) mu
}
parameters {
  vector[2] mu_raw;
  vector[raw_count] parameter_raw;
  vector[walk_count] walk_sd_raw;
  matrix[N, walk_count] walk_raw;
}
transformed parameters {
  // Entries 1 to 7 are the paths' averages, 8 and 9 are unused, and 10 to 12 are start_log_sd and start_z.
  // Then come each item's loading, its log(error_sd - error_floor), its intercept, and the spacings.
  array[12 + 3 * item_count + spacing_count] real parameter_vector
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

  // The latent process. The last parameter set starts a run: it is a step whose coefficients are 0.
  array[2] real start_log_sd = parameter_vector[10:11];
  real start_z = parameter_vector[12];
  array[7] real start_effects = {0, 0, 0, 0, exp(start_log_sd[1]), exp(start_log_sd[2]), start_z};
  array[7] real initial;
  matrix[set_count, 9] effects;
  for (d in 1:2) {
    real latent_mean = mu[d];
    effects[:, d] = rep_vector(latent_mean, set_count);
  }
  for (k in 1:7) {
    initial[k] = compute_initial_value(parameter_vector[k], walks, path_walk_index[k]);
    vector[path_length] path = rep_vector(initial[k], path_length);
    if (path_walk_index[k]) {
      path = path + walks[:, path_walk_index[k]];
    }
    if (k == 5 || k == 6) {
      real initial_scale = constrain_scale_lp(initial[k], scale_floor[k - 4]);
      initial_scale ~ exponential(1 / prior_sigma_mean);
      path = scale_floor[k - 4] + exp(path);
    }
    effects[:, 2 + k] = rep_vector(start_effects[k], set_count);
    effects[1:path_length, 2 + k] = path;
  }
  array[4] real phi_initial = initial[1:4];
  real z_initial = initial[7];
  mu ~ normal(0, prior_mu_sd);
  phi_initial ~ normal(0, prior_phi_sd);
  z_initial ~ normal(0, prior_z_sd);
  start_log_sd ~ normal(0, 1);
  start_z ~ normal(0, 1);

  // Items
  array[item_count] real loading = segment(parameter_vector, 13, item_count);
  array[item_count] real log_error_excess = segment(parameter_vector, 13 + item_count, item_count);
  array[item_count] real intercept = segment(parameter_vector, 13 + 2 * item_count, item_count);
  array[spacing_count] real spacing = parameter_vector[(13 + 3 * item_count):(12 + 3 * item_count + spacing_count)];
  loading ~ normal(0, prior_loading_sd);
  log_error_excess ~ normal(log(prior_sigma_e_median), 1);
  intercept ~ normal(0, prior_mu_sd);
  spacing ~ normal(0, prior_spacing_sd);

  // The filter observes (v - intercept) / loading - mu, which is x - mu plus noise.
  array[item_count] real inverse_loading;
  array[item_count] real noise_variance;
  matrix[node_count, item_count] deviations;
  for (i in 1:item_count) {
    inverse_loading[i] = 1 / loading[i];
    noise_variance[i] = square((error_floor + exp(log_error_excess[i])) / loading[i]);
    real level = intercept[i] / loading[i] + mu[item_variable[i]];
    deviations[:, i] = exact_values[:, i] .* rep_vector(inverse_loading[i], node_count)
                       - rep_vector(level, node_count);
    target += -scored_exact_count[i] * log(abs(loading[i]));  // log Jacobian
  }
  array[threshold_count] real thresholds = compute_thresholds(spacing, gap_basis, threshold_center,
                                                              threshold_offset, threshold_slope);
  array[interval_count] real interval_factors = inverse_loading[interval_item];
  vector[interval_count] interval_factor = to_soa_vector(interval_factors);
  vector[interval_count] interval_center = combine_interval_ends(thresholds, lower_threshold, upper_threshold, 1);
  vector[interval_count] interval_half_width = combine_interval_ends(thresholds, lower_threshold,
                                                                     upper_threshold, -1);
  interval_center = interval_center .* interval_factor;
  interval_half_width = interval_half_width .* abs(interval_factor);

  // Each row's log likelihood given the earlier rows. Every chain starts at the mean, which is constant.
  matrix[set_count, 7] single_steps = build_single_steps(effects);
  matrix[set_count + size(first_step), 7] steps = compose_steps(single_steps, 2, stage_size, first_step,
                                                                second_step);
  matrix[layer_size[1], 2] lags;
  for (d in 1:2) {
    lags[:, d] = make_soa_zeros(start_z, layer_size[1]);
  }
  matrix[0, 2] no_level_changes;
  matrix[node_count, 1] filtered
      = run_filter(steps, lags, no_level_changes, layer_size, node_step, deviations, interval_center,
                   interval_half_width, noise_variance, interval_index, is_exact, exact_count, item_order,
                   item_variable, has_exact_values, has_intervals, 0);
  vector[node_count] log_likelihood = filtered[:, 1];
  target += sum(log_likelihood[scored_node]);
}
