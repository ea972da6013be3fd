// The VAR(1) mean. A row of variable d's design matrix is
//   [y[t, d], y[t - 1, 1], y[t - 1, 2], 1, x[t], x[t - 1]],
// so a residual is that row times a short vector of weights. Needs memory_layout.stan.

/**
 * The process mean mu, from coordinates of about unit posterior scale. Adds the log Jacobian.
 *
 * The data determine (I - Phi) mu with precision U'U, where U is `information_cholesky`, so mu itself
 * widens as Phi nears a unit root. Dividing by the Cholesky factor of its conditional precision,
 * (I - Phi)' U'U (I - Phi) + I / prior_sd^2, removes that funnel. The 2 x 2 algebra is written out, as
 * the matrix functions would cost more than the rest of a small model.
 */
vector transform_mean_jacobian(vector raw, matrix Phi, data vector center, data matrix information_cholesky,
                               data real prior_sd) {
  // G = U (I - Phi)
  real g11 = information_cholesky[1, 1] * (1 - Phi[1, 1]) - information_cholesky[1, 2] * Phi[2, 1];
  real g12 = information_cholesky[1, 2] * (1 - Phi[2, 2]) - information_cholesky[1, 1] * Phi[1, 2];
  real g21 = -information_cholesky[2, 2] * Phi[2, 1];
  real g22 = information_cholesky[2, 2] * (1 - Phi[2, 2]);
  // L L' = G'G + I / prior_sd^2
  real l11 = sqrt(square(g11) + square(g21) + inv_square(prior_sd));
  real l21 = (g11 * g12 + g21 * g22) / l11;
  real l22 = sqrt(square(g12) + square(g22) + inv_square(prior_sd) - square(l21));
  real deviation_2 = raw[2] / l22;
  real deviation_1 = (raw[1] - l21 * deviation_2) / l11;
  jacobian += -log(l11 * l22);
  return [center[1] + deviation_1, center[2] + deviation_2]';
}

/**
 * The residuals y[t, d] - m[t, d] - Phi[d] (y[t - 1] - m[t - 1]), where m[t] = mu + mean_effects x[t].
 * The weights are scalars, so that the memory layout of Phi does not spread to the long vectors.
 */
vector compute_var_residuals(data matrix design, int d, vector mu, matrix Phi, matrix mean_effects) {
  int covariate_count = cols(mean_effects);
  array[4 + 2 * covariate_count] real weights;
  weights[1] = 1;
  weights[2] = -Phi[d, 1];
  weights[3] = -Phi[d, 2];
  weights[4] = Phi[d, 1] * mu[1] + Phi[d, 2] * mu[2] - mu[d];
  for (i in 1:covariate_count) {
    weights[4 + i] = -mean_effects[d, i];
    weights[4 + covariate_count + i] = Phi[d, 1] * mean_effects[1, i] + Phi[d, 2] * mean_effects[2, i];
  }
  vector[size(weights)] weight_vector = to_soa_vector(weights);
  return design * weight_vector;
}

/** The lagged values of variable j less their mean, y[t - 1, j] - m[t - 1, j], for the rows of `design`. */
vector compute_centered_lag(data matrix design, int j, vector mu, matrix mean_effects) {
  int covariate_count = cols(mean_effects);
  array[4 + 2 * covariate_count] real weights = rep_array(0, 4 + 2 * covariate_count);
  weights[1 + j] = 1;
  weights[4] = -mu[j];
  for (i in 1:covariate_count) {
    weights[4 + covariate_count + i] = -mean_effects[j, i];
  }
  vector[size(weights)] weight_vector = to_soa_vector(weights);
  return design * weight_vector;
}
