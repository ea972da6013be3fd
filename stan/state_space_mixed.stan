// Bivariate VAR(1) with any two margins, whose lags need not be observed: a row may follow a gap
// or a partial row, and a response may be ordinal or censored. In state s[t] = k:
//
//   v[t] = mu[t, k] + Phi[t, k] (v[t - 1] - mu[t, k]) + e[t]
//   y[t] = v[t] + mean_effects x[t], or the response is the interval that holds this value
//   e[t, d] has mean 0, the scale[t, j] and the family[j] of margins/dispatch.stan, for j = margin_index[k, d]
//   e[t, 1] and e[t, 2] have a Gaussian copula with correlation tanh(z[t, k])
//   s[t] is a hidden Markov chain with K states, transition matrix A and a uniform initial distribution
//
// Each mean, coefficient, log(scale - scale_floor) and z may follow a random walk, and z may follow
// covariates.
// The filter integrates out what is not observed. The steps across a gap take the parameters of the row that
// they lead to, and the emission of state k is filtered as if that state had held throughout.
// A row's margins have the mean and the SD that the filter predicts.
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
  #include functions/interpolation.stan
  #include margins/dispatch.stan
  #include margins/predictive.stan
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
  #include data/tables.stan        // the interpolation tables of the normal scores
  array[margin_count] int<lower=1> family;  // each margin's code in margins/dispatch.stan
  array[margin_count] real direction;       // -1 puts a shifted family's long tail on the left; otherwise +1
  real<lower=0> barrier_sharpness;          // of the soft barrier of a shifted family
}
transformed data {
  array[0] real no_noise;
  matrix[8 * 64, count_table_columns(tabulated_family)] tables
      = build_tables(tabulated_family, point_knots, shape_knots, point_factors, shape_factors);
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
  array[margin_count] real margin_shape;
  for (j in 1:margin_count) {
    int d = margin_variable[j];
    real scale_average = parameter_vector[block_start[3] + j - 1];
    real scale_coordinate = compute_initial_value(scale_average, walks, scale_walk_index[d]);
    real shape_coordinate = parameter_vector[block_start[4] + j - 1];
    real shape = constrain_margin_shape_lp(family[j], shape_coordinate);
    real scale = constrain_margin_scale_lp(family[j], scale_coordinate, shape, scale_floor[j]);
    if (is_shifted_family(family[j])) {
      scale ~ lognormal(0, 0.5);
    } else if (is_skew_normal_family(family[j])) {
      scale ~ normal(0, 1);
    } else {
      scale ~ exponential(1 / prior_sigma_mean);
    }
    if (is_gamma_family(family[j])) {
      shape ~ lognormal(0, 0.5);
    } else if (is_student_t_family(family[j])) {
      shape - 2 ~ gamma(2, 0.1);
    } else {
      shape ~ normal(0, 0.5);  // the skew-normal's delta; a constant 0 if the family has no shape
    }
    margin_shape[j] = shape;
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
      real shape = margin_shape[j];
      real unit_sd = compute_unit_sd(family[j], shape);
      effects[:, 6 + d] = rep_vector(unit_sd, N) .* (scale_floor[j] + exp(log_excess));
    }
    effects[:, 9] = rep_vector(z_state[k], N) + z_change;

    matrix[set_count, 7] single_steps = build_single_steps(effects);
    matrix[set_count + size(first_step), 7] steps = compose_steps(single_steps, 2, stage_size, first_step,
                                                                  second_step);
    matrix[rows(design), 2] deviations = compute_deviations(design, design_set, effects, mean_effects);
    matrix[layer_size[1], 2] lags = deviations[(node_count + 1):rows(design)];
    matrix[size(parent_set), 2] level_changes = compute_level_changes(effects, parent_set, design_set);
    matrix[node_count, 6] filtered
        = run_filter(steps, lags, level_changes, layer_size, node_step, deviations, interval_center,
                     interval_half_width, no_noise, interval_index, is_exact, exact_count, item_order,
                     item_variable, has_exact_values, has_intervals, 1);

    // Each value is replaced by the normal one with the same score, so that the update gives the copula.
    vector[node_count] log_likelihood = make_soa_zeros(margin_scale[1], node_count);
    matrix[node_count, 2] normal_values;
    for (d in 1:2) {
      int j = margin_index[k, d];
      real shape = margin_shape[j];
      vector[node_count] error = deviations[1:node_count, d] - filtered[:, 1 + d];
      vector[node_count] predicted_sd = sqrt(filtered[:, 2 + 2 * d]);
      matrix[node_count, 2] margin
          = evaluate_predictive_margin(error, predicted_sd, family[j], shape, direction[j], barrier_sharpness,
                                       tables, is_exact[:, d], has_exact_lag);
      log_likelihood = log_likelihood + margin[:, 1];
      normal_values[:, d] = fma(predicted_sd, margin[:, 2], filtered[:, 1 + d]);
    }
    matrix[node_count, 5] predicted = filtered[:, 2:6];
    matrix[node_count, 6] updated
        = update_moments(predicted, 2, 1, normal_values, interval_center, interval_half_width, no_noise,
                         interval_index, is_exact, exact_count, item_order, item_variable, has_exact_values,
                         has_intervals, 0);
    log_likelihood = log_likelihood + updated[:, 1];
    log_emission[:, k] = log_likelihood[scored_node];
  }
  if (K == 1) {
    target += sum(log_emission);
  } else {
    target += compute_hmm_log_marginal(log_emission, A, gap_lengths, gap_index);
  }
}
