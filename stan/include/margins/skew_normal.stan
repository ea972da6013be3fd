// The skew-normal margin: family 4. It has mean zero, scale omega and slant delta / sqrt(1 - delta^2).
// Its table is read at the shape atanh(|delta|), after a reflection by the sign of delta.
// Needs constraints.stan and interpolation.stan.

/** delta in (-1, 1), from atanh(delta). Adds the log Jacobian. */
real constrain_skew_normal_delta_lp(real atanh_delta) {
  target += -2 * log(cosh(atanh_delta));
  return tanh(atanh_delta);
}

/** omega from the log SD, which is nearly independent of delta in the posterior. Adds the log Jacobian. */
real constrain_skew_normal_omega_lp(real log_sd, real delta, data real scale_floor) {
  real log_excess = log_sd - 0.5 * log1m(2 * square(delta) / pi());
  return constrain_scale_lp(log_excess, scale_floor);
}

/** atanh(|delta|), clamped at a slant of sinh(10) = 11,013, which no series can tell from a half-normal. */
real compute_skew_normal_table_shape(real delta) {
  return fmin(atanh(fmin(abs(delta), 1 - 1e-12)), 10 - 1e-12);
}

/** The table's point for residual / omega: the distance from the location, in units of the short tail. */
vector compute_skew_normal_table_point(vector standardized, real table_shape, int delta_sign) {
  int count = rows(standardized);
  return fma(rep_vector(delta_sign * cosh(table_shape), count), standardized,
             rep_vector(sqrt(2 / pi()) * sinh(table_shape), count));
}

/** The log density at omega = 1: the score's normal density times its slope, which saves a normal CDF. */
vector compute_skew_normal_log_density(vector slope, vector score, real table_shape) {
  return log(slope) - 0.5 * square(score) + rep_vector(log(cosh(table_shape) / sqrt(2 * pi())), rows(score));
}

/** Column 1 is the log density of each `standardized` = residual / omega, and column 2 its normal score. */
matrix evaluate_skew_normal(vector standardized, real delta, data matrix tables) {
  int count = rows(standardized);
  int delta_sign = delta < 0 ? -1 : 1;
  real table_shape = compute_skew_normal_table_shape(delta);
  vector[count] point = compute_skew_normal_table_point(standardized, table_shape, delta_sign);
  matrix[count, 2] interpolated = interpolate_table(point, table_shape, 4, tables, 1);
  matrix[count, 2] result;
  result[:, 1] = compute_skew_normal_log_density(interpolated[:, 1], interpolated[:, 2], table_shape);
  result[:, 2] = delta_sign * interpolated[:, 2];
  return result;
}
