// The Student t copula of any number of variables, of which a row may observe only some. As in student_t.stan, a
// variable enters as x = (its t quantile) / sqrt(nu). Needs student_t.stan, uniforms.stan and filter.stan.

/** x in column 1, and its log density in column 2, for each normal score. */
matrix compute_t_scores(vector normal_score, real nu, data matrix table) {
  int count = rows(normal_score);
  vector[count] score = clamp_normal_scores(normal_score);
  vector[count] squared_score = square(score) + 1e-100;  // no 0 / 0 below
  vector[count] log1p_square = compute_t_log1p_square(squared_score, nu, table);
  real log_constant = -lbeta(nu / 2, 0.5);
  matrix[count, 2] result;
  result[:, 1] = score .* sqrt(expm1(log1p_square) ./ squared_score);
  result[:, 2] = rep_vector(log_constant, count) - rep_vector((nu + 1) / 2, count) .* log1p_square;
  return result;
}

/**
 * The two columns of evaluate_vine, for the `errors` that each row observes, under that row's packed `covariances`.
 * The first rows of `is_observed` are these rows. Each observed variable in turn is regressed out of the later ones.
 */
matrix evaluate_observed_errors(matrix errors, matrix covariances, data matrix is_observed) {
  int count = rows(errors);
  int D = cols(errors);
  matrix[count, D + cols(covariances)] moments;
  moments[:, 1:D] = errors;
  moments[:, (D + 1):(D + cols(covariances))] = covariances;
  matrix[count, 2] result = rep_matrix(0 * sum(covariances[1:1, 1]), count, 2);
  for (d in 1:D) {
    int diagonal = D + get_packed_index(d, d);
    vector[count] precision = is_observed[1:count, d] .* inv(moments[:, diagonal]);
    result[:, 1] = fma(square(moments[:, d]), precision, result[:, 1]);
    result[:, 2] = fma(is_observed[1:count, d], 0.5 * log(moments[:, diagonal]), result[:, 2]);
    for (i in (d + 1):D) {
      int cross = D + get_packed_index(i, d);
      vector[count] slope = moments[:, cross] .* precision;
      moments[:, i] = moments[:, i] - slope .* moments[:, d];
      for (j in (d + 1):i) {
        int packed = D + get_packed_index(i, j);
        int other_cross = D + get_packed_index(j, d);
        moments[:, packed] = moments[:, packed] - slope .* moments[:, other_cross];
      }
    }
  }
  return result;
}

/** The joint log density of each row's x, from the two columns of evaluate_vine and the number that it observes. */
vector compute_multivariate_t_log_density(matrix terms, array[] int observed_count, real nu) {
  int largest_count = max(observed_count);
  array[largest_count] real constant_values;
  array[largest_count] real power_values;
  for (m in 1:largest_count) {
    power_values[m] = (nu + m) / 2;
    constant_values[m] = lgamma((nu + m) / 2) - lgamma(nu / 2) - m * log(pi()) / 2;
  }
  vector[largest_count] log_constants = to_soa_vector(constant_values);
  vector[largest_count] powers = to_soa_vector(power_values);
  return log_constants[observed_count] - terms[:, 2] - powers[observed_count] .* log1p(terms[:, 1]);
}
