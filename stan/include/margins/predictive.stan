// A margin with the mean and the SD that the filter predicts. Needs dispatch.stan.

/** The SD of a margin of scale 1. A soft barrier's effect on it is ignored. */
real compute_unit_sd(int family, real shape) {
  real unit_sd = 1;
  if (is_gamma_family(family)) {
    unit_sd = inv_sqrt(shape);
  } else if (is_skew_normal_family(family)) {
    unit_sd = sqrt(1 - 2 * square(shape) / pi());
  } else if (is_student_t_family(family)) {
    unit_sd = sqrt(shape / (shape - 2));
  }
  return unit_sd;
}

/**
 * Column 1 is the log density of each prediction error, less that of its normal score under the same SD, and
 * column 2 is that score. Column 1 is 0 where the margin is normal or the value is not exact.
 *
 * A support bound cannot hold after a gap, so a shifted family applies only where `has_exact_lag`.
 */
matrix evaluate_predictive_margin(vector error, vector predicted_sd, int family, real shape,
                                  data real direction, data real barrier_sharpness, data matrix tables,
                                  data vector is_exact, data vector has_exact_lag) {
  int count = rows(error);
  matrix[count, 2] result;
  vector[count] normal_score = error ./ predicted_sd;
  if (is_normal_family(family)) {
    result[:, 1] = make_soa_zeros(shape, count);
    result[:, 2] = normal_score;
  } else {
    int is_shifted = is_shifted_family(family);
    real unit_sd = compute_unit_sd(family, shape);
    vector[count] scale = rep_vector(inv(unit_sd), count) .* predicted_sd;
    vector[count] residual = (is_exact .* (1 - is_shifted * (1 - has_exact_lag))) .* error;
    matrix[count, 2] margin = evaluate_soft_margin(residual, family, scale, shape, direction,
                                                   barrier_sharpness, tables);
    vector[count] log_ratio = margin[:, 1] + log(predicted_sd) + 0.5 * (square(margin[:, 2]) + log(2 * pi()));
    result[:, 1] = (is_exact .* (1 - is_shifted * (1 - has_exact_lag))) .* log_ratio;
    result[:, 2] = normal_score
                   + (is_exact .* (1 - is_shifted * (1 - has_exact_lag))) .* (margin[:, 2] - normal_score);
  }
  return result;
}
