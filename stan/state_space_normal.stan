// Bivariate VAR(1) with normal margins, whose lags need not be observed: a row may follow a gap
// or a partial row, and a response may be ordinal or censored. In state s[t] = k:
//
//   v[t] = mu[t, k] + Phi[t, k] (v[t - 1] - mu[t, k]) + e[t]
//   y[t] = v[t] + mean_effects x[t], or the response is the interval that holds this value
//   e[t, d] ~ normal(0, scale[t, j]), for j = margin_index[k, d]
//   e[t, 1] and e[t, 2] have a Gaussian copula with correlation tanh(z[t, k])
//   s[t] is a hidden Markov chain with K states, transition matrix A and a uniform initial distribution
//
// Each mean, coefficient, log(scale - scale_floor) and z may follow a random walk, and z may follow
// covariates.
// The filter integrates out what is not observed. The steps across a gap take the parameters of the row that
// they lead to, and the emission of state k is filtered as if that state had held throughout.
// A time-varying parameter is sampled by its average over time, and has its prior on its initial value.
// Functions that end in _jacobian or _lp are changes of variables: they add a log Jacobian, and no prior.
functions {
  #include functions/memory_layout.stan
  #include functions/constraints.stan
  #include functions/normal_density.stan
  #include functions/random_walk.stan
  #include functions/hmm.stan
  #include functions/thresholds.stan
  #include functions/filter.stan
  #include functions/state_space.stan
  #include functions/state_parameters.stan
  #include copulas/gaussian.stan
}
data {
  #include data/filter.stan        // the nodes, their steps and their responses
  #include data/node_design.stan   // design, design_set, has_exact_lag, prior_mean_effect_sd
  #include data/thresholds.stan    // the intervals, prior_spacing_sd, scale_anchor*
  #include data/priors.stan        // prior_mu_sd, prior_phi_sd, prior_sigma_mean, prior_z_sd
  #include data/random_walks.stan  // N = set_count, elapsed, prior_walk_sd_mean, basis_*
  #include data/z_path.stan        // z_walk_*, covariates, prior_beta_sd, beta_scale
  #include data/states.stan        // K, prior_transition, *_index, scale_floor, parameter_*
}
transformed data {
  array[0] real no_noise;
}
parameters {
  vector[raw_count] parameter_raw;
  array[K] simplex[K] A;
  vector[covariate_count] beta_raw;
  vector[walk_count] walk_sd_raw;
  matrix[N, walk_count] walk_raw;
}
transformed parameters {
  array[parameter_count] real parameter_vector
      = transform_parameters_jacobian(parameter_raw, parameter_center, parameter_cholesky, mu_position,
                                      phi_position, mu_precision_floor, mu_precision_weights);
  vector[walk_count] walk_sd = transform_step_sds_jacobian(walk_sd_raw, walk_sd_floor, walk_information,
                                                           elapsed);
}
model {
  // Random walks. Normal basis weights are equivalent to normal steps with the same SD.
  matrix[N, walk_count] walks;
  for (k in 1:walk_count) {
    real step_sd = walk_sd[k];
    step_sd ~ exponential(1 / prior_walk_sd_mean[k]);
    vector[N] basis_weights = scale_basis_weights_lp(walk_raw[:, k], step_sd, walk_information[k], basis_group,
                                                     basis_group_size, basis_group_squares);
    basis_weights ~ zero_mean_normal(step_sd);
    walks[:, k] = build_random_walk(basis_weights, elapsed, basis_values, basis_columns, basis_row_starts);
  }

  // Mean
  array[mu_count] real mu;
  array[phi_count] real phi_initial;
  array[2, mean_covariate_count] real mean_effects;
  for (d in 1:2) {
    for (k in 1:K) {
      real mu_average = parameter_vector[block_start[1] + mu_index[k, d] - 1];
      mu[mu_index[k, d]] = compute_initial_value(mu_average, walks, mu_walk_index[d]);
      for (j in 1:2) {
        real phi_average = parameter_vector[block_start[2] + phi_index[k, d, j] - 1];
        phi_initial[phi_index[k, d, j]] = compute_initial_value(phi_average, walks, phi_walk_index[d, j]);
      }
    }
    for (i in 1:mean_covariate_count) {
      mean_effects[d, i] = parameter_vector[block_start[6] + (d - 1) * mean_covariate_count + i - 1];
    }
    mean_effects[d] ~ normal(0, prior_mean_effect_sd);
  }
  mu ~ normal(0, prior_mu_sd);
  phi_initial ~ normal(0, prior_phi_sd);

  // Dependence. The states are unordered, which samples better, unless their families differ.
  vector[covariate_count] beta = beta_scale .* beta_raw;
  array[K] real z_average = segment(parameter_vector, block_start[5], K);
  vector[N] z_change = make_soa_zeros(z_average[1], N);
  if (z_walk_index || covariate_count) {
    z_change = compute_z_change(walks, z_walk_index, z_walk_is_anchored, covariates, beta);
  }
  array[K] real z_initial;
  for (k in 1:K) {
    z_initial[k] = z_average[k] - sum(z_change) / N;
    A[k] ~ dirichlet(prior_transition[k]);
  }
  z_initial ~ normal(0, prior_z_sd);
  beta ~ normal(0, prior_beta_sd);
  array[K] real z_state = has_ordered_states ? sort_asc(z_initial) : z_initial;

  // Margins
  array[margin_count] real margin_scale;
  for (j in 1:margin_count) {
    int d = margin_variable[j];
    real scale_average = parameter_vector[block_start[3] + j - 1];
    real scale_coordinate = compute_initial_value(scale_average, walks, scale_walk_index[d]);
    real scale = constrain_scale_lp(scale_coordinate, scale_floor[j]);
    scale ~ exponential(1 / prior_sigma_mean);
    margin_scale[j] = scale;
    target += -0.5 * scale_anchor_precision[d] * square(scale_average - scale_anchor[d]);
  }

  // Thresholds
  array[spacing_count] real spacing = parameter_vector[block_start[7]:(block_start[8] - 1)];
  spacing ~ normal(0, prior_spacing_sd);
  array[threshold_count] real thresholds = compute_thresholds(spacing, gap_basis, threshold_center,
                                                              threshold_offset, threshold_slope);
  vector[interval_count] interval_center = combine_interval_ends(thresholds, lower_threshold, upper_threshold, 1);
  vector[interval_count] interval_half_width = combine_interval_ends(thresholds, lower_threshold,
                                                                     upper_threshold, -1);

  // Each row's log density in each state, given the earlier rows
  matrix[scored_count, K] log_emission;
  for (k in 1:K) {
    matrix[N, 9] effects;
    for (d in 1:2) {
      int j = margin_index[k, d];
      real mean_start = mu[mu_index[k, d]];
      effects[:, d] = build_effect_path(mean_start, walks, mu_walk_index[d]);
      for (i in 1:2) {
        real phi_start = phi_initial[phi_index[k, d, i]];
        effects[:, 2 * d + i] = build_effect_path(phi_start, walks, phi_walk_index[d, i]);
      }
      real log_excess_start = log(margin_scale[j] - scale_floor[j]);
      vector[N] log_excess = build_effect_path(log_excess_start, walks, scale_walk_index[d]);
      effects[:, 6 + d] = scale_floor[j] + exp(log_excess);
    }
    effects[:, 9] = rep_vector(z_state[k], N) + z_change;

    matrix[set_count, 7] single_steps = build_single_steps(effects);
    matrix[set_count + size(first_step), 7] steps = compose_steps(single_steps, 2, stage_size, first_step,
                                                                  second_step);
    matrix[rows(design), 2] deviations = compute_deviations(design, design_set, effects, mean_effects);
    matrix[layer_size[1], 2] lags = deviations[(node_count + 1):rows(design)];
    matrix[size(parent_set), 2] level_changes = compute_level_changes(effects, parent_set, design_set);
    matrix[node_count, 1] filtered
        = run_filter(steps, lags, level_changes, layer_size, node_step, deviations, interval_center,
                     interval_half_width, no_noise, interval_index, is_exact, exact_count, item_order,
                     item_variable, has_exact_values, has_intervals, 0);
    vector[node_count] log_likelihood = filtered[:, 1];
    log_emission[:, k] = log_likelihood[scored_node];
  }
  if (K == 1) {
    target += sum(log_emission);
  } else {
    target += compute_hmm_log_marginal(log_emission, A, gap_lengths, gap_index);
  }
}
