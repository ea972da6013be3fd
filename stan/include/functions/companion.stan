// From a VAR(P) of D variables to the arguments of filter.stan. The filter's state is the companion form: the
// latest max(P, 1) rows, latest first, each less the current means. Its size is S. The coefficients of one
// response are ordered by lag and then by predictor, like that state. Needs memory_layout.stan.

/**
 * The single steps, in the layout of filter.stan. Each row of `coefficients` has those of all responses, or no
 * columns if P is 0. The `covariances` of the innovations are packed by get_packed_index.
 */
matrix build_companion_steps(matrix coefficients, matrix covariances, int D, int S) {
  int count = rows(covariances);
  matrix[count, S * S + (S * (S + 1)) %/% 2] steps
      = rep_matrix(0 * sum(covariances[1:1, 1]), count, S * S + (S * (S + 1)) %/% 2);
  if (cols(coefficients)) {
    steps[:, 1:(D * S)] = coefficients;
  }
  for (i in (D + 1):S) {  // each row of the state becomes the next lag
    int column = (i - 1) * S + i - D;
    steps[:, column] = steps[:, column] + 1;
  }
  steps[:, (S * S + 1):(S * S + cols(covariances))] = covariances;
  return steps;
}

/** y - mu - mean_effects x for each row [y, 1, x] of `design`, whose `means` are those of the set `design_set`. */
matrix compute_deviations(data matrix design, array[] int design_set, matrix means, array[,] real mean_effects) {
  int D = cols(means);
  int covariate_count = cols(design) - D - 1;
  matrix[rows(design), D] deviations;
  for (d in 1:D) {
    vector[rows(design)] deviation = design[:, d] - design[:, D + 1] .* means[design_set, d];
    if (covariate_count) {
      array[covariate_count] real weights = mean_effects[d];
      vector[covariate_count] weight_vector = to_soa_vector(weights);
      deviation = deviation - design[:, (D + 2):cols(design)] * weight_vector;
    }
    deviations[:, d] = deviation;
  }
  return deviations;
}

/** The known states, side by side, from the blocks of `deviations` that follow its `node_count` nodes. */
matrix collect_lags(matrix deviations, int node_count, int S) {
  int D = cols(deviations);
  int count = (rows(deviations) - node_count) %/% (S %/% D);
  matrix[count, S] lags;
  for (lag in 1:(S %/% D)) {
    int last = node_count + lag * count;
    lags[:, ((lag - 1) * D + 1):(lag * D)] = deviations[(last - count + 1):last];
  }
  return lags;
}

/** The means at each node's parent less its own, for each element of the state. An empty `parent_set` has no rows. */
matrix compute_level_changes(matrix means, array[] int parent_set, array[] int design_set, int S) {
  int D = cols(means);
  int count = size(parent_set);
  matrix[count, S] level_changes;
  for (i in 1:(count ? S : 0)) {
    int d = (i - 1) % D + 1;
    level_changes[:, i] = means[parent_set, d] - means[design_set[1:count], d];
  }
  return level_changes;
}
