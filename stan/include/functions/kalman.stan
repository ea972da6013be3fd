/**
 * The Kalman filter's log density of scores = x + noise, for a VAR(1) x of mean 0. It omits the constant
 * and -log(noise_variance) / 2, which the indicators' own density supplies.
 *
 * Row path_index[t] of `phi` (by rows) and of `innovation_covariance` (variance, covariance, variance)
 * leads into node t; where path_index[t] is 0 the state has `initial_covariance`. The two noises are
 * independent, so the scores update the state in turn and nothing is inverted. A score is skipped unless
 * `is_present`, and updates the state without entering the density unless `is_scored`.
 *
 * The covariance does not depend on the scores, and soon reaches a steady state. It is not computed
 * again while `repeats_previous` holds, which saves two thirds of the work.
 */
real compute_kalman_log_density(matrix scores, matrix noise_variance, matrix phi,
                                matrix innovation_covariance, array[] real initial_covariance,
                                array[] int path_index, array[,] int is_present,
                                array[] int repeats_previous, data matrix is_scored) {
  int node_count = rows(scores);
  matrix[node_count, 2] error = rep_matrix(0, node_count, 2);  // of each one-step prediction
  matrix[node_count, 2] error_variance = rep_matrix(1, node_count, 2);
  real m1 = 0;  // the state's mean m and covariance p
  real m2 = 0;
  real p11 = 0;
  real p12 = 0;
  real p22 = 0;
  array[2, 2] real gain;  // [score, state]
  int is_steady = 0;
  for (t in 1:node_count) {
    int k = path_index[t];
    is_steady = is_steady && repeats_previous[t];
    if (is_steady) {
      error_variance[t, 1] = error_variance[t - 1, 1];
      error_variance[t, 2] = error_variance[t - 1, 2];
    } else {
      array[3] real previous = {p11, p12, p22};
      if (k) {
        real a11 = fma(phi[k, 1], p11, phi[k, 2] * p12);  // a = Phi p
        real a12 = fma(phi[k, 1], p12, phi[k, 2] * p22);
        real a21 = fma(phi[k, 3], p11, phi[k, 4] * p12);
        real a22 = fma(phi[k, 3], p12, phi[k, 4] * p22);
        p11 = fma(a11, phi[k, 1], fma(a12, phi[k, 2], innovation_covariance[k, 1]));
        p12 = fma(a11, phi[k, 3], fma(a12, phi[k, 4], innovation_covariance[k, 2]));
        p22 = fma(a21, phi[k, 3], fma(a22, phi[k, 4], innovation_covariance[k, 3]));
      } else {
        p11 = initial_covariance[1];
        p12 = initial_covariance[2];
        p22 = initial_covariance[3];
      }
      if (is_present[t, 1]) {
        error_variance[t, 1] = p11 + noise_variance[t, 1];
        gain[1, 1] = p11 / error_variance[t, 1];
        gain[1, 2] = p12 / error_variance[t, 1];
        p22 -= gain[1, 2] * p12;
        p12 = gain[1, 2] * noise_variance[t, 1];
        p11 = gain[1, 1] * noise_variance[t, 1];
      }
      if (is_present[t, 2]) {
        error_variance[t, 2] = p22 + noise_variance[t, 2];
        gain[2, 1] = p12 / error_variance[t, 2];
        gain[2, 2] = p22 / error_variance[t, 2];
        p11 -= gain[2, 1] * p12;
        p12 = gain[2, 1] * noise_variance[t, 2];
        p22 = gain[2, 2] * noise_variance[t, 2];
      }
      if (repeats_previous[t]) {
        real change = abs(p11 - previous[1]) + abs(p12 - previous[2]) + abs(p22 - previous[3]);
        is_steady = change < 1e-12 * (p11 + p22);
      }
    }
    if (k) {
      real predicted_m1 = fma(phi[k, 1], m1, phi[k, 2] * m2);
      m2 = fma(phi[k, 3], m1, phi[k, 4] * m2);
      m1 = predicted_m1;
    } else {
      m1 = 0;
      m2 = 0;
    }
    for (d in 1:2) {
      if (is_present[t, d]) {
        error[t, d] = scores[t, d] - (d == 1 ? m1 : m2);
        m1 = fma(gain[d, 1], error[t, d], m1);
        m2 = fma(gain[d, 2], error[t, d], m2);
      }
    }
  }
  return -0.5 * dot_product(to_vector(is_scored), to_vector(log(error_variance ./ noise_variance)
                                                            + error .* error ./ error_variance));
}
