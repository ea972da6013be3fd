// The shifted exponential margin: family 2. x = m + direction * residual is exponential with mean m.
// Needs interpolation.stan.

/**
 * The normal scores of x. They come from the gamma's table at shape 1, which is several times faster
 * than std_normal_log_qf.
 */
vector compute_exponential_scores(vector x, real m, data matrix tables) {
  vector[rows(x)] log_ratio = log(rep_vector(inv(m), rows(x)) .* x);
  real log_shape = 0 * m;  // depends on a parameter, for the memory layout
  matrix[rows(x), 2] interpolated = interpolate_table(log_ratio, log_shape, 2, tables, 0);
  return interpolated[:, 2];
}
