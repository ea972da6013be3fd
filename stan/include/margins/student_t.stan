// The Student t margin: family 5. Its table is read at the point residual / scale and at log(nu).
// Needs constraints.stan and interpolation.stan.

/**
 * The scale from the log of scale * (nu + 1) / nu, which is nearly independent of nu in the posterior.
 * Adds the log Jacobian.
 */
real constrain_student_t_scale_lp(real unconstrained_scale, real nu, data real scale_floor) {
  real log_excess = unconstrained_scale - log1p(inv(nu));
  return constrain_scale_lp(log_excess, scale_floor);
}

/** The log density of each value at scale 1. */
vector compute_student_t_log_density(vector standardized, real nu) {
  int count = rows(standardized);
  real log_constant = (nu * log(nu) - log(pi())) / 2 + lgamma((nu + 1) / 2) - lgamma(nu / 2);
  return fma(rep_vector(-(nu + 1) / 2, count), log(fma(standardized, standardized, rep_vector(nu, count))),
             rep_vector(log_constant, count));
}

/** The normal scores of `standardized` = residual / scale. */
vector compute_student_t_scores(vector standardized, real nu, data matrix tables) {
  real log_nu = log(nu);
  matrix[rows(standardized), 2] interpolated = interpolate_table(standardized, log_nu, 5, tables, 0);
  return interpolated[:, 2];
}
