// The shifted gamma margin: family 3. x = m + direction * residual is gamma with mean m. Its table is
// read at the point log(x / m) and at log(shape). Needs interpolation.stan.

/** The shape from its log. Adds the log Jacobian. */
real constrain_gamma_shape_lp(real log_shape) {
  if (log_shape > 20) {  // 40 prior SDs out; rounding in the density would make false modes
    reject("the gamma margin's log shape must be at most 20, but is ", log_shape);
  }
  target += log_shape;
  return exp(log_shape);
}

/** The log density of each ratio = x / m. */
vector compute_gamma_log_density(vector ratio, vector log_ratio, real log_shape) {
  real shape = exp(log_shape);
  return fma(rep_vector(shape, rows(ratio)), log_ratio - ratio,
             rep_vector(shape * log_shape - lgamma(shape), rows(ratio))) - log_ratio;
}

/** The normal scores of x. */
vector compute_gamma_scores(vector x, real m, real shape, data matrix tables) {
  vector[rows(x)] log_ratio = log(rep_vector(inv(m), rows(x)) .* x);
  real log_shape = log(shape);
  matrix[rows(x), 2] interpolated = interpolate_table(log_ratio, log_shape, 3, tables, 0);
  return interpolated[:, 2];
}
