// VAR(P) of D variables with any margins and copula, whose lags need not be observed: a row may follow a gap
// or a partial row. In state s[t] = k:
//
//   v[t] = mu[t, k] + sum over p of Phi[t, k, p] (v[t - p] - mu[t, k]) + e[t]
//   y[t] = v[t] + mean_effects x[t]
//   e[t, d] has mean 0, the scale[t, j] and the family[j] of margins/dispatch.stan, for j = margin_index[k, d]
//   e[t] has, if D = 2, the copula of copulas/dispatch.stan at z[t, k], and otherwise a t copula whose partial
//     correlations in functions/vine.stan are tanh(z[t, k])
//   s[t] is a hidden Markov chain with K states, transition matrix A and a uniform initial distribution
//
// Each mean, coefficient, log(scale - scale_floor) and z may follow a random walk, and z may follow covariates.
// A complete row whose lags are known has the density of its innovations. For the others a filter integrates out
// what is not observed. The steps across a gap take the parameters of the row that they lead to, and the
// emission of state k is filtered as if that state had held throughout.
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
  #include functions/companion.stan
  #include functions/vine.stan
  #include functions/state_parameters.stan
  #include functions/interpolation.stan
  #include margins/dispatch.stan
  #include margins/predictive.stan
  #include copulas/dispatch.stan
  #include copulas/multivariate_t.stan
}
data {
  #include data/variables.stan     // D, P, S, pair_count, vine_order, prior_vine_shape
  #include data/filter.stan        // the nodes, their steps and their responses
  #include data/lag_design.stan    // the filtered and the complete nodes, design*, *_set, prior_mean_effect_sd
  #include data/intervals.stan     // the intervals, prior_spacing_sd, scale_anchor*
  #include data/priors.stan        // prior_mu_sd, prior_sigma_mean, prior_z_sd
  #include data/random_walks.stan  // N, elapsed, prior_walk_sd_mean, basis_*
  #include data/z_path.stan        // z_walk_*, covariates, prior_beta_sd, beta_scale
  #include data/states.stan        // K, prior_transition, prior_phi_sds, *_index, scale_floor, parameter_*
  #include data/tables.stan        // the interpolation tables of the normal scores
  #include data/copula.stan        // copula_*, t_table
  array[margin_count] int<lower=1> family;  // each margin's code in margins/dispatch.stan
  array[margin_count] real direction;       // -1 puts a shifted family's long tail on the left; otherwise +1
  real<lower=0> barrier_sharpness;          // of the soft barrier of a shifted family
  int<lower=0, upper=1> is_elliptical;      // whether tanh(z) is the correlation of the innovations
  real residual_z;                          // if not, atanh of that correlation
}
transformed data {
  array[0] real no_noise;
  int has_z_path = z_walk_index || covariate_count;
  int moment_count = S + (S * (S + 1)) %/% 2;
  int step_size = S * S + (S * (S + 1)) %/% 2;
  array[filtered_count] int filtered_step = node_step[1:filtered_count];
  array[complete_count] int complete_set = design_set[(filtered_count + 1):node_count];
  matrix[8 * 64, count_table_columns(tabulated_family)] tables
      = build_tables(tabulated_family, point_knots, shape_knots, point_factors, shape_factors);
  vector[node_count] is_paired = is_exact[:, 1] .* is_exact[:, 2];
  vector[node_count] has_family_copula = is_elliptical ? is_paired : is_paired .* has_exact_lag;
  vector[filtered_count] has_gaussian_copula = head(is_paired - has_family_copula, filtered_count);
  array[node_count] int observed_variable_count;
  for (n in 1:node_count) {
    observed_variable_count[n] = to_int(sum(is_exact[n]));
  }
}
parameters {
  vector[raw_count] parameter_raw;
  array[K] simplex[K] A;
  vector[pair_count * covariate_count] beta_raw;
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
  array[D, mean_covariate_count] real mean_effects;
  for (d in 1:D) {
    for (k in 1:K) {
      real mu_average = parameter_vector[block_start[1] + mu_index[k, d] - 1];
      mu[mu_index[k, d]] = compute_initial_value(mu_average, walks, mu_walk_index[d]);
      for (j in 1:(D * P)) {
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
  phi_initial ~ normal(0, prior_phi_sds);

  // Dependence. The states are unordered, which samples better, unless their families differ.
  array[pair_count] vector[N] z_change;
  array[pair_count, K] real z_state;
  for (pair in 1:pair_count) {
    vector[covariate_count] beta = beta_scale .* beta_raw[((pair - 1) * covariate_count + 1):(pair * covariate_count)];
    array[K] real z_initial = segment(parameter_vector, block_start[5] + (pair - 1) * K, K);
    if (has_z_path) {
      vector[N] change = compute_z_change(walks, pair_walk_index[pair], z_walk_is_anchored, covariates, beta);
      z_change[pair] = change;
      z_initial[1] -= sum(change) / N;  // only a single state has a path
    }
    if (D == 2) {
      z_initial ~ normal(0, prior_z_sd);
    } else {
      z_initial ~ vine_beta(prior_vine_shape[pair]);  // together an LKJ prior on the correlation matrix
    }
    beta ~ normal(0, prior_beta_sd);
    z_state[pair] = has_ordered_states ? sort_asc(z_initial) : z_initial;
  }
  for (k in 1:K) {
    A[k] ~ dirichlet(prior_transition[k]);
  }

  // The copula's constant parameters
  vector[copula_shape_count] unconstrained_copula_shape = to_vector(tail(parameter_vector, copula_shape_count));
  real copula_nu = copula_fixed_nu;
  array[2] real fold_logits = {0, 0};
  if (copula_fold) {
    fold_logits = compute_fold_logits(unconstrained_copula_shape);
    fold_logits[1:copula_shape_count] ~ logistic(0, 1);  // each parameter of the map is uniform(0, 1)
  } else if (copula_shape_count) {
    copula_nu = constrain_degrees_of_freedom_lp(unconstrained_copula_shape[1]);
    copula_nu - 2 ~ gamma(2, 0.1);
  }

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
    array[D, D * P] real Phi;
    matrix[N, D] means;
    matrix[N, D] sds;
    matrix[N, pair_count] z;
    for (d in 1:D) {
      int j = margin_index[k, d];
      real initial_mean = mu[mu_index[k, d]];
      real initial_scale = margin_scale[j];
      real shape = margin_shape[j];
      real unit_sd = compute_unit_sd(family[j], shape);
      vector[N] scale = build_scale_path(initial_scale, scale_floor[j], walks, scale_walk_index[d]);
      Phi[d] = phi_initial[phi_index[k, d]];
      means[:, d] = build_effect_path(initial_mean, walks, mu_walk_index[d]);
      sds[:, d] = rep_vector(unit_sd, N) .* scale;
    }
    for (pair in 1:pair_count) {
      real initial_z = z_state[pair, k];
      vector[N] path = rep_vector(initial_z, N);
      if (has_z_path) {
        path = path + z_change[pair];
      }
      z[:, pair] = path;
    }
    matrix[rows(design), D] deviations = compute_deviations(design, design_set, means, mean_effects);
    matrix[chain_count + complete_count, S] lags = collect_lags(deviations, node_count, S);

    // The error and the SD of each node's prediction
    matrix[node_count, D] errors;
    matrix[node_count, D] predicted_sds;
    matrix[filtered_count, D + pair_count] predicted_covariances;
    if (filtered_count) {
      matrix[set_count, D * D * P] coefficients = build_coefficient_paths(Phi, walks, phi_walk_index, step_set);
      matrix[N, pair_count] filter_z = is_elliptical * z + (1 - is_elliptical) * residual_z;
      matrix[set_count, D + pair_count] covariances = compute_vine_covariances(sds, filter_z, step_set, vine_order);
      matrix[set_count, step_size] single_steps = build_companion_steps(coefficients, covariances, D, S);
      matrix[set_count + size(first_step), step_size] steps = compose_steps(single_steps, S, stage_size, first_step,
                                                                            second_step);
      matrix[chain_count, S] chain_lags = lags[1:chain_count];
      matrix[size(parent_set), S] level_changes = compute_level_changes(means, parent_set, design_set, S);
      matrix[filtered_count, 1 + moment_count] filtered
          = run_filter(steps, chain_lags, level_changes, layer_size, filtered_step, deviations, interval_center,
                       interval_half_width, no_noise, interval_index, is_exact, exact_count, item_order,
                       item_variable, has_exact_values, has_intervals, 1);
      errors[1:filtered_count] = deviations[1:filtered_count] - filtered[:, 2:(1 + D)];
      predicted_covariances = filtered[:, (2 + S):(1 + S + D + pair_count)];
      for (d in 1:D) {
        int diagonal = get_packed_index(d, d);
        predicted_sds[1:filtered_count, d] = sqrt(predicted_covariances[:, diagonal]);
      }
    }
    if (complete_count) {
      matrix[complete_count, D] complete_deviations = deviations[(filtered_count + 1):node_count];
      matrix[complete_count, S] complete_lags = lags[(chain_count + 1):(chain_count + complete_count)];
      matrix[complete_count, D] innovations
          = compute_innovations(complete_deviations, complete_lags, Phi, walks, phi_walk_index, complete_set);
      errors[(filtered_count + 1):node_count] = innovations;
      for (d in 1:D) {
        predicted_sds[(filtered_count + 1):node_count, d] = sds[complete_set, d];
      }
    }

    // The margins
    vector[node_count] log_likelihood = make_soa_zeros(margin_scale[1], node_count);
    matrix[node_count, D] normal_scores;
    for (d in 1:D) {
      int j = margin_index[k, d];
      real shape = margin_shape[j];
      vector[node_count] error = errors[:, d];
      vector[node_count] predicted_sd = predicted_sds[:, d];
      matrix[node_count, 2] margin
          = evaluate_predictive_margin(error, predicted_sd, family[j], shape, direction[j], barrier_sharpness,
                                       tables, is_exact[:, d], has_exact_lag);
      log_likelihood = log_likelihood + margin[:, 1]
                       - is_exact[:, d] .* (0.5 * square(margin[:, 2]) + log(predicted_sd));
      normal_scores[:, d] = is_exact[:, d] .* margin[:, 2];
    }

    // The copula. After a gap it has the predicted correlation, and is Gaussian unless the family is elliptical.
    if (D == 2) {
      vector[node_count] normal_score_1 = normal_scores[:, 1];
      vector[node_count] normal_score_2 = normal_scores[:, 2];
      vector[node_count] node_z = z[design_set[1:node_count], 1];
      if (filtered_count) {
        vector[filtered_count] correlation
            = predicted_covariances[:, 2] .* inv_sqrt(predicted_covariances[:, 1] .* predicted_covariances[:, 3]);
        vector[filtered_count] exp_predicted_z = sqrt((1 + correlation) ./ (1 - correlation));
        if (is_elliptical) {
          node_z[1:filtered_count] = log(exp_predicted_z);
        } else {
          vector[filtered_count] score_1 = normal_score_1[1:filtered_count];
          vector[filtered_count] score_2 = normal_score_2[1:filtered_count];
          vector[filtered_count] log_gaussian = compute_gaussian_kernel(score_1, score_2, exp_predicted_z);
          log_likelihood[1:filtered_count] = log_likelihood[1:filtered_count] + has_gaussian_copula .* log_gaussian;
        }
      }
      matrix[node_count, copula_fold ? 7 : 4] copula_arguments
          = prepare_copula_arguments(normal_score_1, normal_score_2, copula_nu, fold_logits, copula_base,
                                     copula_modes, copula_fold, copula_mirror, copula_signs, copula_transpose,
                                     t_table);
      vector[node_count] log_copula = compute_copula_log_density(copula_arguments, node_z, copula_nu, copula_base,
                                                                 copula_fold);
      log_likelihood = log_likelihood + has_family_copula .* log_copula;
    } else {
      // The t quantiles are multiplied by the SDs, so that they have the errors' covariance as their scale matrix.
      matrix[node_count, D] t_errors;
      for (d in 1:D) {
        vector[node_count] normal_score = normal_scores[:, d];
        matrix[node_count, 2] t_score = compute_t_scores(normal_score, copula_nu, t_table);
        t_errors[:, d] = t_score[:, 1] .* predicted_sds[:, d];
        log_likelihood = log_likelihood + is_exact[:, d] .* (log(predicted_sds[:, d]) - t_score[:, 2]);
      }
      matrix[node_count, 2] terms;
      if (filtered_count) {
        matrix[filtered_count, D] filtered_errors = t_errors[1:filtered_count];
        terms[1:filtered_count] = evaluate_observed_errors(filtered_errors, predicted_covariances, is_exact);
      }
      if (complete_count) {
        matrix[complete_count, D] complete_errors = t_errors[(filtered_count + 1):node_count];
        terms[(filtered_count + 1):node_count] = evaluate_vine(complete_errors, sds, z, complete_set, vine_order);
      }
      log_likelihood = log_likelihood + compute_multivariate_t_log_density(terms, observed_variable_count, copula_nu);
    }
    log_emission[:, k] = log_likelihood[scored_node];
  }
  if (K == 1) {
    target += sum(log_emission);
  } else {
    target += compute_hmm_log_marginal(log_emission, A, gap_lengths, gap_index);
  }
}
