// Log densities of the Archimedean copulas, one for each pair. A complement is 1 - u or 1 - v.

/**
 * Clayton, from x = -log(u) and y = -log(v). With u^-theta + v^-theta - 1 = u^-theta exp(excess),
 * nothing overflows at a large theta, and excess / theta stays accurate as theta nears 0.
 */
vector compute_clayton_kernel(vector x, vector y, vector theta) {
  vector[rows(x)] difference = theta .* (y - x);
  vector[rows(x)] excess = log1p_exp(difference + log(-expm1(-theta .* y)));
  return log(1 + theta) + difference + y - (2 + inv(theta)) .* excess;
}

/** Gumbel, from x = -log(u) and y = -log(v), with norm = (x^theta + y^theta)^(1 / theta). */
vector compute_gumbel_kernel(vector x, vector y, vector theta_minus_1) {
  vector[rows(x)] theta = 1 + theta_minus_1;
  vector[rows(x)] log_ratio = log(y) - log(x);
  vector[rows(x)] log_norm_ratio = log1p_exp(theta .* log_ratio) ./ theta;  // log(norm / x)
  vector[rows(x)] norm = x .* exp(log_norm_ratio);
  return x + y - norm + theta_minus_1 .* (log_ratio - 2 * log_norm_ratio) + log(1 + theta_minus_1 ./ norm);
}

/**
 * Frank, for theta of either sign. With m = |theta| and d = theta (u - 1/2) - m (v - 1/2), the density is
 *   m (1 - exp(-m)) / [exp(-d / 2) (1 - exp(-m v)) + exp(d / 2) (1 - exp(-m (1 - v)))]^2.
 * That is even in m, so keeping m above 1e-8 changes neither it nor its gradient at independence.
 */
vector compute_frank_kernel(vector u, vector v, vector v_complement, vector theta) {
  vector[rows(u)] m = sqrt(square(theta) + 1e-16);
  vector[rows(u)] exp_half_d = exp(0.5 * (theta .* (u - 0.5) - m .* (v - 0.5)));
  vector[rows(u)] lower_term = expm1(-m .* v);
  vector[rows(u)] upper_term = expm1(-m .* v_complement);
  vector[rows(u)] expm1_minus_m = lower_term + upper_term + lower_term .* upper_term;
  return 2 * log(-sqrt(-m .* expm1_minus_m) ./ (lower_term ./ exp_half_d + upper_term .* exp_half_d));
}

/** Ali-Mikhail-Haq. In odds = (1 + theta) / (1 - theta), every term of the density is positive. */
vector compute_amh_kernel(vector u, vector u_complement, vector v, vector v_complement, vector odds) {
  vector[rows(u)] weighted_union = odds .* (u + v .* u_complement);
  vector[rows(u)] numerator = square(odds) .* u .* v + weighted_union + u_complement + v_complement;
  return log(2 * (1 + odds) .* numerator) - 3 * log(weighted_union + 1 + u_complement .* v_complement);
}
