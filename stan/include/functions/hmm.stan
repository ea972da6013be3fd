// The forward algorithm. The initial state distribution has a flat Dirichlet prior and enters the
// likelihood linearly, so integrating it out leaves equal probabilities.
//
// The loops read x[t] as sum(x[t:t]): a single index would turn x, and every vector that it was
// computed from, into an array of structs.

/** max(x, 0), in operations that keep the struct-of-arrays layout. */
vector compute_positive_part(vector x) {
  return 0.5 * (x + abs(x));
}

/** The transition matrix A to the power of each of `gap_lengths`. */
array[,,] real compute_transition_powers(array[] vector A, array[] int gap_lengths) {
  int K = size(A);
  matrix[K, K] transition_matrix;
  array[size(gap_lengths), K, K] real powers;
  for (k in 1:K) {
    transition_matrix[k] = A[k]';
  }
  for (gap in 1:size(gap_lengths)) {
    powers[gap] = to_array_2d(matrix_power(transition_matrix, gap_lengths[gap]));
  }
  return powers;
}

/**
 * Two states need only the odds of the second. An emission ratio above exp(300) determines the state to
 * double precision and scales the likelihood linearly, so its excess is added as a logarithm and an
 * outlier cannot overflow.
 */
real compute_two_state_log_marginal(vector log_emission_1, vector log_emission_2, array[,,] real powers,
                                    array[] int gap_index) {
  int count = size(gap_index);
  vector[count] log_ratio = log_emission_2 - log_emission_1;
  vector[count] excess = compute_positive_part(log_ratio - 300);
  vector[count] ratio = exp(log_ratio - excess);
  array[count] real normalizer;
  real odds = 1;
  for (t in 1:count) {
    int gap = gap_index[t];
    normalizer[t] = fma(odds, powers[gap, 2, 1], powers[gap, 1, 1]);
    odds = fma(odds, powers[gap, 2, 2], powers[gap, 1, 2]) / normalizer[t] * sum(ratio[t:t]);
  }
  return sum(log_emission_1) + sum(excess) + sum(log(to_vector(normalizer))) + log1p(odds) - log2();
}

/** Any number of states: emissions are shifted by their maximum, and probabilities normalized each step. */
real compute_multistate_log_marginal(matrix log_emission, array[,,] real powers, array[] int gap_index) {
  int K = cols(log_emission);
  int count = size(gap_index);
  vector[count] row_maximum = log_emission[:, 1];
  matrix[count, K] emission;
  array[count + 1] real normalizer;
  array[K] real joint = rep_array(1, K);
  array[K] real filtered;
  for (k in 2:K) {
    row_maximum = row_maximum + compute_positive_part(log_emission[:, k] - row_maximum);
  }
  for (k in 1:K) {
    emission[:, k] = exp(log_emission[:, k] - row_maximum);
  }
  normalizer[1] = K;
  for (t in 1:count) {
    int gap = gap_index[t];
    for (j in 1:K) {
      filtered[j] = joint[j] / normalizer[t];
    }
    for (k in 1:K) {
      real predicted = filtered[1] * powers[gap, 1, k];
      for (j in 2:K) {
        predicted = fma(filtered[j], powers[gap, j, k], predicted);
      }
      joint[k] = predicted * sum(emission[t, k:k]);
    }
    normalizer[t + 1] = sum(joint);
  }
  return sum(row_maximum) + sum(log(to_vector(normalizer))) - log(K);
}

/**
 * The log likelihood with the states summed out. log_emission[t, k] is the log density of emission t in
 * state k, and the chain takes gap_lengths[gap_index[t]] steps before that emission.
 */
real compute_hmm_log_marginal(matrix log_emission, array[] vector A, array[] int gap_lengths,
                              array[] int gap_index) {
  array[size(gap_lengths), size(A), size(A)] real powers = compute_transition_powers(A, gap_lengths);
  real log_marginal;
  if (size(A) == 2) {
    log_marginal = compute_two_state_log_marginal(log_emission[:, 1], log_emission[:, 2], powers, gap_index);
  } else {
    log_marginal = compute_multistate_log_marginal(log_emission, powers, gap_index);
  }
  return log_marginal;
}
