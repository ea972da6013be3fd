// The normal margin: family 1.

/** residual / sigma. The gradient of rep_vector is a vectorized sum; that of a scalar is a slow loop. */
vector compute_normal_scores(vector residual, real sigma) {
  return rep_vector(inv(sigma), rows(residual)) .* residual;
}

/** The log density of each value at scale 1. */
vector compute_normal_log_density(vector standardized) {
  return -0.5 * square(standardized) - 0.5 * log(2 * pi());
}
