// Where the mean or the margins switch, every transition depends on the state. Both variables then need
// a row for each of the N transitions, in time order.

/** `design` with its rows at `transition_index`, and rows of zeros where the variable is missing. */
matrix expand_design(matrix design, array[] int transition_index, int N) {
  matrix[N, cols(design)] expanded = rep_matrix(0, N, cols(design));
  expanded[transition_index] = design;
  return expanded;
}

/** A vector of length N that is 1 at `transition_index` and 0 elsewhere. */
vector build_observed_mask(array[] int transition_index, int N) {
  vector[N] mask = zeros_vector(N);
  mask[transition_index] = ones_vector(size(transition_index));
  return mask;
}
