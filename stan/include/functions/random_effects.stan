// A panel's population and random effects, from coordinates of about unit posterior scale. The data
// arguments are those of data/groups.stan and data/panel_preconditioner.stan. Needs memory_layout.stan.

/** The random effects' SDs. One may be near zero, a bound that the softplus smooths. Adds the log Jacobian. */
array[] real transform_effect_sds_jacobian(vector raw, data vector center, data vector scale) {
  array[rows(raw)] real sds;
  for (i in 1:rows(raw)) {
    real shifted = center[i] + raw[i];
    sds[i] = scale[i] * log1p_exp(shifted);
    jacobian += log_inv_logit(shifted);
  }
  return sds;
}

/**
 * The population's parameters. Adds the log Jacobian.
 *
 * The more people differ, the less is known of their average, which with few people is a funnel. So each
 * average is scaled by its posterior SD given the random effect's SD.
 */
array[] real transform_population_jacobian(vector raw, array[] real effect_sd, data vector center,
                                           data matrix cholesky, array[] int effect_index,
                                           data vector prior_share, data vector data_share,
                                           data vector estimate_variance) {
  array[rows(center)] real values = to_array_1d(cholesky * raw);
  for (i in 1:rows(center)) {
    int e = effect_index[i];
    if (e) {
      real average_scale = inv_sqrt(prior_share[e] + data_share[e] / (estimate_variance[e] + square(effect_sd[e])));
      values[i] *= average_scale;
      jacobian += log(average_scale);
    }
    values[i] += center[i];
  }
  return values;
}

/** The prior SD of each deviation, from the SDs between people and any within them. */
vector compute_deviation_sds(array[] real effect_sd, int random_effect_count, array[] int effect_index,
                             data vector between_weight) {
  vector[size(effect_sd)] sds = to_soa_vector(effect_sd);
  vector[size(effect_sd)] variances = square(sds);
  vector[size(effect_index)] variance = between_weight .* variances[effect_index];
  if (size(effect_sd) > random_effect_count) {
    variance = variance + tail(variances, random_effect_count)[effect_index];
  }
  return sqrt(variance);
}

/**
 * Each deviation over its prior SD. Adds the log Jacobian.
 *
 * A deviation has a normal prior, and a nearly normal likelihood with a known information and
 * precision-weighted mean. It is sampled in units of the posterior that these two make, and so is centered
 * for a person with many rows and non-centered for one with few.
 *
 * The data inform a mean through I - Phi, so near a unit root they hardly inform it at all. The means are
 * therefore computed again given the other effects, which leaves the Jacobian triangular.
 */
vector standardize_deviations_lp(vector raw, vector prior_sd, vector weighted_mean, vector fixed_effects,
                                 int group_count, data vector information, data vector correlation_values,
                                 array[] int correlation_columns, array[] int correlation_row_starts,
                                 data vector rotation_values, array[] int rotation_columns,
                                 array[] int rotation_row_starts, data vector regression_values,
                                 array[] int regression_columns, array[] int regression_row_starts,
                                 data vector identity_entries, data vector precision_floor,
                                 data vector precision_values, array[] int precision_columns,
                                 array[] int precision_row_starts) {
  int count = rows(raw);
  vector[count] correlated_raw = csr_matrix_times_vector(count, count, correlation_values, correlation_columns,
                                                         correlation_row_starts, raw);
  vector[count] relative_information = information .* square(prior_sd);  // over the prior's
  vector[count] evidence = prior_sd .* weighted_mean;
  vector[count] posterior_sd = inv_sqrt(1 + relative_information);
  vector[count] standardized = posterior_sd .* fma(posterior_sd, evidence, correlated_raw);
  if (rows(precision_values)) {
    vector[count] deviation = prior_sd .* standardized;
    vector[rows(fixed_effects)] effects
        = fixed_effects + csr_matrix_times_vector(rows(fixed_effects), count, rotation_values, rotation_columns,
                                                  rotation_row_starts, deviation);
    vector[4 * group_count] squares = square(identity_entries - effects[(2 * group_count + 1):(6 * group_count)]);
    vector[count] relative_precision
        = precision_floor + csr_matrix_times_vector(count, 4 * group_count, precision_values, precision_columns,
                                                    precision_row_starts, squares);
    vector[count] regression = csr_matrix_times_vector(count, count, regression_values, regression_columns,
                                                       regression_row_starts, deviation);
    evidence = relative_precision .* fma(prior_sd, regression, evidence);
    posterior_sd = inv_sqrt(fma(relative_precision, relative_information, 1.0));
    standardized = posterior_sd .* fma(posterior_sd, evidence, correlated_raw);
  }
  target += sum(log(posterior_sd));
  return standardized;
}
