// The Gaussian copula in Fisher's z = atanh(rho). For normal scores a and b its log density is
//   log cosh(z) + ((a + b)^2 (1 - exp(-2z)) + (a - b)^2 (1 - exp(2z))) / 8,
// which needs no tanh and stays finite where rho rounds to 1.

real compute_log_cosh(real z) {
  return log_sum_exp(z, -z) - log2();
}

/** Summed over pairs of normal scores that each have their own z. */
real gaussian_copula_lpdf(vector normal_score_1, vector normal_score_2, vector z) {
  int count = rows(z);
  vector[count] score_sum = normal_score_1 + normal_score_2;
  vector[count] score_difference = normal_score_1 - normal_score_2;
  vector[count] exp_z = exp(z);
  vector[count] exp_minus_z = inv(exp_z);
  return sum(log(exp_z + exp_minus_z)) - count * log2()
         + (dot_self(score_sum) - dot_self(score_sum .* exp_minus_z)
            + dot_self(score_difference) - dot_self(score_difference .* exp_z)) / 8;
}

/** Summed over `count` pairs that share z. Shorter vectors with the same cross products give the same. */
real constant_gaussian_copula_lpdf(vector normal_score_1, vector normal_score_2, real z, data real count) {
  real squared_sum = dot_self(normal_score_1 + normal_score_2);
  real squared_difference = dot_self(normal_score_1 - normal_score_2);
  return count * compute_log_cosh(z) - (squared_sum * expm1(-2 * z) + squared_difference * expm1(2 * z)) / 8;
}

/** For each pair under one z, from (a + b)^2 and (a - b)^2, which the states of an HMM can share. */
vector compute_gaussian_copula_log_density(vector squared_sum, vector squared_difference, real z) {
  int count = rows(squared_sum);  // rep_vector's gradient is a vectorized sum; a scalar's is a slow loop
  real log_cosh_z = compute_log_cosh(z);
  return rep_vector(log_cosh_z, count) - rep_vector(expm1(-2 * z) / 8, count) .* squared_sum
         - rep_vector(expm1(2 * z) / 8, count) .* squared_difference;
}

/** For each pair under its own z, from the normal scores and exp(z). */
vector compute_gaussian_kernel(vector a, vector b, vector exp_z) {
  return log(0.5 * (exp_z + inv(exp_z))) + 0.25 * (square(a) + square(b))
         - 0.125 * (square((a + b) ./ exp_z) + square((a - b) .* exp_z));
}
