// Any margin, by its family code. No function here adds a prior: the programs state those.
// Needs constraints.stan and interpolation.stan.
//
//   code  family       scale   shape
//   1     normal       sigma
//   2     exponential  mean m
//   3     gamma        mean m  shape
//   4     skew-normal  omega   delta
//   5     Student t    scale   nu
#include margins/support_bound.stan
#include margins/normal.stan
#include margins/gamma.stan
#include margins/skew_normal.stan
#include margins/student_t.stan

int is_normal_family(int family) {
  return family == 1;
}

/** Whether the family is the exponential or the gamma. */
int is_shifted_family(int family) {
  return family == 2 || family == 3;
}

int is_gamma_family(int family) {
  return family == 3;
}

int is_skew_normal_family(int family) {
  return family == 4;
}

int is_student_t_family(int family) {
  return family == 5;
}

/** The family's shape, or 0 if it has none. Adds the log Jacobian. */
real constrain_margin_shape_lp(int family, real unconstrained_shape) {
  real shape = 0;
  if (is_gamma_family(family)) {
    shape = constrain_gamma_shape_lp(unconstrained_shape);
  } else if (is_skew_normal_family(family)) {
    shape = constrain_skew_normal_delta_lp(unconstrained_shape);
  } else if (is_student_t_family(family)) {
    shape = constrain_degrees_of_freedom_lp(unconstrained_shape);
  }
  return shape;
}

/** The family's scale. Adds the log Jacobian. The `scale_floor` of a shifted family is 0. */
real constrain_margin_scale_lp(int family, real unconstrained_scale, real shape, data real scale_floor) {
  real scale;
  if (is_skew_normal_family(family)) {
    scale = constrain_skew_normal_omega_lp(unconstrained_scale, shape, scale_floor);
  } else if (is_student_t_family(family)) {
    scale = constrain_student_t_scale_lp(unconstrained_scale, shape, scale_floor);
  } else {
    scale = constrain_scale_lp(unconstrained_scale, scale_floor);
  }
  return scale;
}

/**
 * Column 1 is the log density and column 2 the normal score of each `standardized` value, which is
 * residual / scale, or x / m for a shifted family. The tabulated families share one call of
 * interpolate_table, as stanc inlines each call and that lengthens the build.
 */
matrix evaluate_standard_margin(vector standardized, int family, real shape, data real direction,
                                data matrix tables) {
  int count = rows(standardized);
  int score_sign = 1;
  vector[count] log_density;
  vector[count] score;
  if (is_normal_family(family)) {
    log_density = compute_normal_log_density(standardized);
    score = standardized;
  } else {
    real table_shape = 0;  // the exponential is the gamma at log shape 0
    vector[count] point = standardized;
    if (is_gamma_family(family) || is_student_t_family(family)) {
      table_shape = log(shape);
    }
    if (is_shifted_family(family)) {
      point = log(standardized);
    } else if (is_skew_normal_family(family)) {
      score_sign = shape < 0 ? -1 : 1;
      table_shape = compute_skew_normal_table_shape(shape);
      point = compute_skew_normal_table_point(standardized, table_shape, score_sign);
    }
    int needs_slope = is_skew_normal_family(family);
    matrix[count, 2] interpolated = interpolate_table(point, table_shape, family, tables, needs_slope);
    score = interpolated[:, 2];
    if (is_shifted_family(family)) {
      log_density = compute_gamma_log_density(standardized, point, table_shape);
    } else if (is_skew_normal_family(family)) {
      log_density = compute_skew_normal_log_density(interpolated[:, 1], score, table_shape);
    } else if (is_student_t_family(family)) {
      log_density = compute_student_t_log_density(standardized, shape);
    } else {
      reject("unknown margin family code: ", family);
    }
  }
  matrix[count, 2] result;
  result[:, 1] = log_density;
  result[:, 2] = (score_sign * direction) * score;
  return result;
}

/** The argument of evaluate_standard_margin at a constant scale, from direction * residual. */
vector standardize_residuals(vector signed_residual, int family, real scale) {
  int shift = is_shifted_family(family);  // x / m = 1 + signed_residual / m
  return shift + rep_vector(inv(scale), rows(signed_residual)) .* signed_residual;
}

/**
 * Column 1 is the log density and column 2 the normal score of each residual, at its own scale.
 *
 * A shifted family has a soft barrier in place of its support bound: x = softplus(k v) / k for
 * v = m + direction * residual, with the slope inv_logit(k v), where k is `barrier_sharpness`.
 */
matrix evaluate_soft_margin(vector residual, int family, vector scale, real shape, data real direction,
                            data real barrier_sharpness, data matrix tables) {
  int count = rows(residual);
  vector[count] x = residual;
  vector[count] log_slope = -log(scale);
  if (is_shifted_family(family)) {
    vector[count] argument = barrier_sharpness * (scale + direction * residual);
    vector[count] softplus = log1p_exp(argument);
    x = inv(barrier_sharpness) * softplus;
    log_slope = log_slope + (argument - softplus);
  }
  vector[count] standardized = x ./ scale;
  matrix[count, 2] standard = evaluate_standard_margin(standardized, family, shape, direction, tables);
  matrix[count, 2] result;
  result[:, 1] = standard[:, 1] + log_slope;
  result[:, 2] = standard[:, 2];
  return result;
}
