// Multilevel bivariate VAR(1) with any two margins. A row may follow a gap or a partial row, and a
// response may be ordinal or censored. For the rows of group g, a person at one value of the predictors:
//
//   v[t] = mu[t, g] + Phi[t, g] (v[t - 1] - mu[t, g]) + e[t]
//   y[t] = v[t] + mean_effects x[t], or the response is the interval that holds this value
//   e[t, d] has mean 0, the scale[t, g, d] and the family[d] of margins/dispatch.stan
//   e[t, 1] and e[t, 2] have a Gaussian copula with correlation tanh(z[t, g])
//
// Each mean, coefficient, log(scale - scale_floor) and z is the population's, plus the predictors' effects,
// plus a normal random effect, plus any random walk, which everyone shares and which averages zero.
// If has_trends, the effect of the last mean covariate is a random effect too.
// The filter integrates out what is not observed. A row's margins have the mean and the SD that it predicts.
// Functions that end in _jacobian or _lp are changes of variables: they add a log Jacobian, and no prior.
functions {
  #include functions/memory_layout.stan
  #include functions/constraints.stan
  #include functions/normal_density.stan
  #include functions/random_walk.stan
  #include functions/random_effects.stan
  #include functions/thresholds.stan
  #include functions/filter.stan
  #include functions/state_space.stan
  #include functions/interpolation.stan
  #include margins/dispatch.stan
  #include margins/predictive.stan
}
data {
  #include data/filter.stan                // the nodes, their steps and their responses
  #include data/node_design.stan           // design, design_set, has_exact_lag, prior_mean_effect_sd
  #include data/thresholds.stan            // the intervals, prior_spacing_sd, scale_anchor*
  #include data/priors.stan                // prior_mu_sd, prior_phi_sd, prior_sigma_mean, prior_z_sd
  #include data/random_walks.stan          // N, elapsed, prior_walk_sd_mean, basis_*
  #include data/groups.stan                // the groups' effects, and the priors of their SDs
  #include data/panel_preconditioner.stan  // a Laplace approximation: affects efficiency only
  #include data/margin_families.stan       // family, direction, barrier_sharpness
  #include data/tables.stan                // the interpolation tables of the normal scores
}
transformed data {
  array[0] real no_noise;
  matrix[8 * 64, count_table_columns(tabulated_family)] tables
      = build_tables(tabulated_family, point_knots, shape_knots, point_factors, shape_factors);
}
parameters {
  vector[population_raw_count] population_raw;
  vector[effect_sd_count] effect_sd_raw;
  vector[deviation_count] deviation_raw;
  vector[walk_count] walk_sd_raw;
  matrix[N, walk_count] walk_raw;
}
transformed parameters {
  array[effect_sd_count] real effect_sd = transform_effect_sds_jacobian(effect_sd_raw, effect_sd_center,
                                                                        effect_sd_scale);
  array[population_count] real population
      = transform_population_jacobian(population_raw, effect_sd, population_center, population_cholesky,
                                      population_effect_index, prior_share, data_share, estimate_variance);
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

  // The population
  array[2] real mu = population[1:2];
  array[4] real Phi = population[3:6];
  real z = population[9];
  array[2, mean_covariate_count] real mean_effects;
  for (d in 1:2) {
    for (i in 1:mean_covariate_count) {
      mean_effects[d, i] = population[effect_count + 2 + (d - 1) * mean_covariate_count + i];
    }
    mean_effects[d] ~ normal(0, prior_mean_effect_sd);
  }
  array[predictor_effect_count] real predictor_effects = tail(population, predictor_effect_count);
  mu ~ normal(0, prior_mu_sd);
  Phi ~ normal(0, prior_phi_sd);
  z ~ normal(0, prior_z_sd);
  predictor_effects ~ normal(0, prior_predictor_effect_sd);

  // Its margins
  array[2] real margin_scale;
  array[2] real margin_shape;
  for (j in 1:2) {
    real scale_coordinate = population[6 + j];
    real shape_coordinate = population[effect_count + j];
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
    target += -0.5 * scale_anchor_precision[j] * square(scale_coordinate - scale_anchor[j]);
  }

  // Thresholds
  int last_spacing = population_count - predictor_effect_count;
  array[spacing_count] real spacing = population[(last_spacing - spacing_count + 1):last_spacing];
  spacing ~ normal(0, prior_spacing_sd);
  array[threshold_count] real thresholds = compute_thresholds(spacing, gap_basis, threshold_center,
                                                              threshold_offset, threshold_slope);
  vector[interval_count] interval_center = combine_interval_ends(thresholds, lower_threshold, upper_threshold, 1);
  vector[interval_count] interval_half_width = combine_interval_ends(thresholds, lower_threshold,
                                                                     upper_threshold, -1);

  // Each group's effects
  vector[population_count] population_vector = to_soa_vector(population);
  vector[effect_count * group_count] group_effects
      = csr_matrix_times_vector(effect_count * group_count, population_count, effect_map_values,
                                effect_map_columns, effect_map_row_starts, population_vector);
  if (deviation_count) {
    effect_sd ~ student_t(3, 0, prior_effect_sd_scale);
    vector[deviation_count] deviation_sd = compute_deviation_sds(effect_sd, random_effect_count,
                                                                 deviation_effect_index, between_weight);
    vector[deviation_count] weighted_mean = deviation_weighted_mean + deviation_slope * population_vector;
    vector[deviation_count] standardized_deviation
        = standardize_deviations_lp(deviation_raw, deviation_sd, weighted_mean, group_effects, group_count,
                                    deviation_information, correlation_values, correlation_columns,
                                    correlation_row_starts, rotation_values, rotation_columns,
                                    rotation_row_starts, regression_values, regression_columns,
                                    regression_row_starts, identity_entries, relative_precision_floor,
                                    relative_precision_values, relative_precision_columns,
                                    relative_precision_row_starts);
    standardized_deviation ~ zero_mean_normal(1);
    vector[deviation_count] deviation = deviation_sd .* standardized_deviation;
    group_effects = group_effects
                    + csr_matrix_times_vector(effect_count * group_count, deviation_count, rotation_values,
                                              rotation_columns, rotation_row_starts, deviation);
  }

  // The effects of each group at each time
  matrix[set_count, effect_count] effects;
  for (e in 1:effect_count) {
    vector[set_count] effect = segment(group_effects, (e - 1) * group_count + 1, group_count)[set_group];
    if (effect_walk_index[e]) {
      effect = effect + center_walk(walks, effect_walk_index[e], set_time);
    }
    if (e == 7 || e == 8) {  // from a log scale to an SD
      int j = e - 6;
      real log_offset = log(margin_scale[j] - scale_floor[j]) - population[e];
      effect = scale_floor[j] + exp(effect + rep_vector(log_offset, set_count));
      real shape = margin_shape[j];
      real unit_sd = compute_unit_sd(family[j], shape);
      effect = rep_vector(unit_sd, set_count) .* effect;
    }
    effects[:, e] = effect;
  }

  // Each row's log density, given the earlier rows
  matrix[set_count, 7] single_steps = build_single_steps(effects);
  matrix[set_count + size(first_step), 7] steps = compose_steps(single_steps, 2, stage_size, first_step,
                                                                second_step);
  matrix[rows(design), 2] deviations = compute_deviations(design, design_set, effects, mean_effects);
  for (d in 1:(2 * has_trends)) {
    vector[set_count] slopes = effects[:, 9 + d];
    deviations[:, d] = deviations[:, d] - design[:, cols(design)] .* slopes[design_set];
  }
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
    real shape = margin_shape[d];
    vector[node_count] error = deviations[1:node_count, d] - filtered[:, 1 + d];
    vector[node_count] predicted_sd = sqrt(filtered[:, 2 + 2 * d]);
    matrix[node_count, 2] margin
        = evaluate_predictive_margin(error, predicted_sd, family[d], shape, direction[d], barrier_sharpness,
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
  target += sum(log_likelihood[scored_node]);
}
