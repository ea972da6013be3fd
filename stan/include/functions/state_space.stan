// From a bivariate model's effects to the arguments of filter.stan. A matrix of effects has a row for each
// parameter set, and these columns: the means (1 and 2), Phi by rows (3 to 6), the innovations' SDs
// (7 and 8) and z (9). Needs memory_layout.stan.

/** The single step of each parameter set, in the layout of filter.stan. */
matrix build_single_steps(matrix effects) {
  matrix[rows(effects), 7] steps;
  steps[:, 1:4] = effects[:, 3:6];
  steps[:, 5] = square(effects[:, 7]);
  steps[:, 6] = tanh(effects[:, 9]) .* effects[:, 7] .* effects[:, 8];
  steps[:, 7] = square(effects[:, 8]);
  return steps;
}

/** y - mu - mean_effects x for each row [y, 1, x] of `design`, whose means are in row `design_set`. */
matrix compute_deviations(data matrix design, array[] int design_set, matrix effects,
                          array[,] real mean_effects) {
  int covariate_count = cols(design) - 3;
  matrix[rows(design), 2] deviations;
  for (d in 1:2) {
    vector[rows(effects)] means = effects[:, d];
    vector[rows(design)] deviation = design[:, d] - design[:, 3] .* means[design_set];
    if (covariate_count) {
      array[covariate_count] real weights = mean_effects[d];
      vector[covariate_count] weight_vector = to_soa_vector(weights);
      deviation = deviation - design[:, 4:cols(design)] * weight_vector;
    }
    deviations[:, d] = deviation;
  }
  return deviations;
}

/** The means at each node's parent less its own. There are no rows if `parent_set` is empty. */
matrix compute_level_changes(matrix effects, array[] int parent_set, array[] int design_set) {
  matrix[rows(effects), 2] means = effects[:, 1:2];
  matrix[size(parent_set), 2] level_changes;
  if (size(parent_set)) {
    level_changes = means[parent_set] - means[design_set[1:size(parent_set)]];
  }
  return level_changes;
}
