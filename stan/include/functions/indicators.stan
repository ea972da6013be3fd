// A response to indicator i is normal(intercept[i] + loading[i] * x, error_sd[i]), where x is the latent
// variable. As a function of x, the log density of one variable's responses at a node is
//   weighted_mean * x - information * x^2 / 2 + constant,
// so any number of indicators reduces to those three. Variable d has the indicators from
// first_indicator[d] to first_indicator[d + 1] - 1. Needs memory_layout.stan.

/** For each node and variable, the sum over its indicators i of values[node, i] * weights[i]. */
matrix sum_over_indicators(data matrix values, array[] real weights, array[] int first_indicator) {
  matrix[rows(values), 2] sums;
  for (d in 1:2) {
    int count = first_indicator[d + 1] - first_indicator[d];
    array[count] real variable_weights = segment(weights, first_indicator[d], count);
    vector[count] weight_vector = to_soa_vector(variable_weights);
    sums[:, d] = block(values, 1, first_indicator[d], rows(values), count) * weight_vector;
  }
  return sums;
}

/** The precision of x given the responses alone, for each node and variable. */
matrix compute_indicator_information(data matrix is_observed, array[] int first_indicator,
                                     array[] real loading, array[] real error_sd) {
  array[size(loading)] real weights;
  for (i in 1:size(loading)) {
    weights[i] = square(loading[i] / error_sd[i]);
  }
  return sum_over_indicators(is_observed, weights, first_indicator);
}

/** That precision times the estimate of x from the responses alone. */
matrix compute_indicator_weighted_mean(data matrix responses, data matrix is_observed,
                                       array[] int first_indicator, array[] real intercept,
                                       array[] real loading, array[] real error_sd) {
  array[size(loading)] real response_weights;
  array[size(loading)] real intercept_weights;
  for (i in 1:size(loading)) {
    response_weights[i] = loading[i] / square(error_sd[i]);
    intercept_weights[i] = response_weights[i] * intercept[i];
  }
  return sum_over_indicators(responses, response_weights, first_indicator)
         - sum_over_indicators(is_observed, intercept_weights, first_indicator);
}

/** The sum of the constants: the log density of all scored responses at x = 0. */
real compute_indicator_log_constant(data vector scored_count, data vector scored_sum,
                                    data vector scored_squares, array[] real intercept,
                                    array[] real error_sd) {
  real log_constant = 0;
  for (i in 1:size(intercept)) {
    real squares = scored_squares[i] + intercept[i] * (scored_count[i] * intercept[i] - 2 * scored_sum[i]);
    log_constant -= scored_count[i] * log(error_sd[i]) + 0.5 * squares / square(error_sd[i]);
  }
  return log_constant;
}
