// Random walks that are zero before the first transition. A walk is a weighted sum of Brownian-bridge
// basis paths, which are orthonormal in its standardized increments. So weights that are independently
// normal(0, step_sd) give increments that are independently normal(0, step_sd * sqrt(elapsed)).
// Needs memory_layout.stan.

/**
 * Each walk's step SD, from a coordinate of about unit posterior scale. Adds the log Jacobian.
 *
 * The square root of an SD has a posterior scale near total_information^(-1/2), whatever its size. On
 * the log scale, an SD that may be zero would have a long lower tail and a steep upper one.
 */
vector transform_step_sds_jacobian(vector raw, data vector sd_floor, data vector information,
                                   data vector elapsed) {
  vector[rows(raw)] step_sds;
  for (k in 1:rows(raw)) {
    real total_information = sqrt(information[k] * rows(elapsed) * sum(elapsed));
    real shifted = raw[k] + sqrt(0.015 * total_information);  // raw = 0 is an SD near 0.03
    real softplus = log1p_exp(shifted);
    jacobian += log(softplus) + log_inv_logit(shifted);
    step_sds[k] = sd_floor[k] + 2 * square(softplus) / total_information;
  }
  return step_sds;
}

/**
 * The weights of the basis paths, from coordinates of about unit posterior scale. Adds the log Jacobian.
 *
 * Weight j has the prior precision 1 / step_sd^2, and a precision from the data near `information` times
 * the path's sum of squares. Scaling by their total is a centered parameterization where the data are
 * informative, and a non-centered one elsewhere. The paths of one group share a scale.
 */
vector scale_basis_weights_lp(vector raw, real step_sd, data real information, array[] int group,
                              data vector group_size, data vector group_squares) {
  int group_count = rows(group_size);
  vector[group_count] signal_to_noise = rep_vector(square(step_sd) * information, group_count);
  vector[group_count] group_scale = step_sd * inv_sqrt(1 + signal_to_noise .* group_squares);
  target += dot_product(group_size, log(group_scale));
  return raw .* group_scale[group];
}

/** The walk at each transition. A basis path has three nonzero second differences, so this is O(N). */
vector build_random_walk(vector basis_weights, data vector elapsed, data vector basis_values,
                         array[] int basis_columns, array[] int basis_row_starts) {
  int N = rows(elapsed);
  vector[N] second_differences = csr_matrix_times_vector(N, N, basis_values, basis_columns, basis_row_starts,
                                                         basis_weights);
  return cumulative_sum(elapsed .* cumulative_sum(second_differences));
}

/**
 * The start of a path that follows walk k and has the given `average` over the transitions; k = 0 means
 * no walk. The programs sample the average, which the data determine far better than the start.
 */
real compute_initial_value(real average, matrix walks, int k) {
  real initial_value = average;
  if (k) {
    initial_value -= sum(walks[:, k]) / rows(walks);
  }
  return initial_value;
}

/** Walk k less its average over all transitions, at the transitions in `transition_index`. */
vector center_walk(matrix walks, int k, array[] int transition_index) {
  vector[rows(walks)] walk = walks[:, k];
  return walk[transition_index] - rep_vector(sum(walk) / rows(walks), size(transition_index));
}

/** A scale at each value of `walk`, which the log of its excess over `scale_floor` follows. */
vector compute_scale_path(real initial_scale, data real scale_floor, vector walk) {
  return scale_floor + rep_vector(initial_scale - scale_floor, rows(walk)) .* exp(walk);
}

/**
 * z[t] - z_initial at each transition: walk k, if k is not 0, plus covariates * beta.
 * If `is_anchored`, the walk is shifted to be zero at the first transition.
 */
vector compute_z_change(matrix walks, int k, int is_anchored, data matrix covariates, vector beta) {
  int N = rows(covariates);
  vector[N] z_change;
  if (k) {
    z_change = walks[:, k];
    if (is_anchored) {
      z_change = z_change - rep_vector(sum(z_change[1:1]), N);
    }
  } else {
    z_change = make_soa_zeros(sum(beta), N);
  }
  if (cols(covariates)) {
    z_change = z_change + covariates * beta;
  }
  return z_change;
}
