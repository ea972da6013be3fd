// A correlation matrix of D variables as a C-vine. Position i of the vine holds the variable vine_order[i].
// The pairs of positions are (1, 2), (1, 3), ..., (2, 3), ..., and tanh(z) of the pair (i, j) is their partial
// correlation given the positions before i. Any real z give a positive definite matrix.
// `sds` has a column for each variable and `z` one for each pair, with a row for each parameter set.
// Needs filter.stan.

/** The position of the pair (i, j), with i < j, among all pairs. */
int get_pair_index(int i, int j, int D) {
  return (i - 1) * D - (i * (i + 1)) %/% 2 + j;
}

/**
 * The covariance matrix of each parameter set in `sets`, packed by get_packed_index.
 *
 * Entry (j, i) of its Cholesky factor is tanh(z) times the SD of j that the positions before i leave unexplained.
 */
matrix compute_vine_covariances(matrix sds, matrix z, array[] int sets, array[] int vine_order) {
  int D = size(vine_order);
  int count = size(sets);
  array[(D * (D + 1)) %/% 2] vector[count] cholesky;  // packed
  matrix[count, (D * (D + 1)) %/% 2] covariances;
  for (j in 1:D) {
    int d = vine_order[j];
    int diagonal = get_packed_index(d, d);
    vector[count] unexplained_sd = sds[sets, d];
    covariances[:, diagonal] = square(unexplained_sd);
    for (i in 1:(j - 1)) {
      int pair = get_pair_index(i, j, D);
      int i_start = (i * (i - 1)) %/% 2;
      int j_start = (j * (j - 1)) %/% 2;
      int packed = get_packed_index(vine_order[i], d);
      vector[count] pair_z = z[sets, pair];
      vector[count] entry = tanh(pair_z) .* unexplained_sd;
      vector[count] covariance = entry .* cholesky[i_start + i];
      for (k in 1:(i - 1)) {
        covariance = fma(cholesky[i_start + k], cholesky[j_start + k], covariance);
      }
      covariances[:, packed] = covariance;
      cholesky[j_start + i] = entry;
      unexplained_sd = unexplained_sd ./ cosh(pair_z);
    }
    cholesky[(j * (j + 1)) %/% 2] = unexplained_sd;
  }
  return covariances;
}

/**
 * For each row of `errors`, its squared Mahalanobis distance in column 1, and in column 2 the log of the square
 * root of the determinant of its covariance matrix, which is that of its parameter set in `sets`.
 *
 * Given a score a, a score b becomes b cosh(z) - a sinh(z), which is half of (b - a) exp(z) + (b + a) / exp(z).
 * That half is left out, so the conditional score at position j is too large by the factor 2^(j - 1).
 */
matrix evaluate_vine(matrix errors, matrix sds, matrix z, array[] int sets, array[] int vine_order) {
  int D = size(vine_order);
  int count = size(sets);
  array[D] vector[count] conditional_scores;
  vector[count] distance;
  vector[rows(sds)] root_determinant;  // too small by the factor 2 for each pair
  for (j in 1:D) {
    int d = vine_order[j];
    vector[count] score = errors[:, d] ./ sds[sets, d];
    if (j == 1) {
      distance = square(score);
      root_determinant = sds[:, d];
    } else {
      for (i in 1:(j - 1)) {
        int pair = get_pair_index(i, j, D);
        vector[rows(z)] exp_z = exp(z[:, pair]);
        vector[count] row_exp_z = exp_z[sets];
        score = fma(score - conditional_scores[i], row_exp_z, (score + conditional_scores[i]) ./ row_exp_z);
        root_determinant = root_determinant ./ (exp_z + inv(exp_z));
      }
      distance = fma(square(score), 0.25 ^ (j - 1), distance);
      root_determinant = root_determinant .* sds[:, d];
    }
    conditional_scores[j] = score;
  }
  vector[rows(sds)] log_root_determinant = log(root_determinant) + cols(z) * log2();
  matrix[count, 2] result;
  result[:, 1] = distance;
  result[:, 2] = log_root_determinant[sets];
  return result;
}

/**
 * The density of z, without its constant, where (1 + tanh(z)) / 2 is beta(shape, shape). With a shape that falls by
 * 1 / 2 from each position of the vine to the next, the correlation matrix has an LKJ distribution.
 */
real vine_beta_lpdf(array[] real z, data real shape) {
  real log_density = 0;
  for (value in z) {
    log_density -= 2 * shape * log_sum_exp(value, -value);
  }
  return log_density;
}
