// The Student t copula. Each variable enters as x = (its t quantile) / sqrt(nu) and as log(1 + x^2).

/**
 * log(1 + x^2), from squared normal scores up to 35^2.
 *
 * Stan's incomplete beta functions have slow gradients in nu. But nu log(1 + x^2) / score^2 is very
 * smooth, and `table` holds it as a polynomial in 1 / sqrt(score^2 + 30) whose coefficients are
 * Chebyshev series in 1 / sqrt(nu).
 */
vector compute_t_log1p_square(vector squared_score, real nu, data matrix table) {
  int count = rows(squared_score);
  real largest = inv_sqrt(30);  // the range of 1 / sqrt(score^2 + 30), which `point` maps to [-1, 1]
  real smallest = inv_sqrt(35 ^ 2 + 30);
  real angle = acos(2 * sqrt(0.9 / nu) - 1);
  vector[rows(table)] coefficients = table * cos(cumulative_sum(rep_vector(angle, cols(table))) - angle);
  vector[count] point = (2 / (largest - smallest)) * inv_sqrt(squared_score + 30)
                        - (largest + smallest) / (largest - smallest);
  vector[count] ratio = 0 * point;
  for (k in 1:rows(table)) {  // the highest power comes first
    ratio = fma(ratio, point, rep_vector(sum(coefficients[k:k]) / nu, count));
  }
  return ratio .* squared_score;
}

/** The log density of each pair, where exp_z = exp(atanh(rho)). */
vector compute_t_kernel(vector x, vector log1p_x_squared, vector y, vector log1p_y_squared, vector exp_z,
                        real nu) {
  real log_constant = log(nu / (4 * pi())) + 2 * lbeta(nu / 2, 0.5);
  vector[rows(x)] power = rep_vector((nu + 1) / 2, rows(x));
  vector[rows(x)] distance = square((x + y) ./ exp_z) + square((x - y) .* exp_z)
                             + 2 * (square(x) + square(y));
  return rep_vector(log_constant, rows(x)) + log(exp_z + inv(exp_z))
         + power .* (log1p_x_squared + log1p_y_squared) - (power + 0.5) .* log1p(0.25 * distance);
}
