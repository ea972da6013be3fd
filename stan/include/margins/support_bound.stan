// The exponential and gamma margins are shifted: x = m + signed_residual is positive and has mean m,
// where signed_residual = direction * residual. So m has a lower bound that moves with the VAR mean.

/**
 * log(m), such that every x is positive, from the log of the gap to that bound. Adds the log Jacobian.
 *
 * With g = exp(log_gap) / sharpness, m = g (log sum exp(-signed_residual / g) + sharpness) rises from the
 * bound to infinity. Its slope in log(g) is g times (sharpness + the entropy of the softmax weights).
 * A gamma density has a narrow dip wherever the two smallest x cross, which a sharpness of 1 smooths. An
 * exponential density has only a kink there, and a shallow dip from the copula; that much smoothing would
 * add a ridge, so its sharpness is 4.
 */
real compute_bounded_log_mean_lp(vector signed_residual, real log_gap, int family) {
  int count = rows(signed_residual);
  int sharpness = family == 2 ? 4 : 1;
  vector[count] scaled = rep_vector(-sharpness * exp(-log_gap), count) .* signed_residual;
  real smooth_maximum = log_sum_exp(scaled);
  vector[count] log_weights = scaled - rep_vector(smooth_maximum, count);
  target += log(sharpness - dot_product(exp(log_weights), log_weights)) - log(sharpness + smooth_maximum);
  return log_gap + log1p(smooth_maximum / sharpness);
}

/**
 * The gamma's log shape. The shape is near mean(x)^2 / var(x) wherever the bound lies, so the programs
 * sample log(shape / mean(x)^2). The Jacobian of this shift is 1.
 */
real compute_bounded_log_shape(vector signed_residual, real log_mean, real unconstrained_shape) {
  return unconstrained_shape + 2 * log(exp(log_mean) + sum(signed_residual) / rows(signed_residual));
}
