// The assumed-density filter of a latent VAR(1) with mean 0, for any number S of variables. An item observes
// one variable exactly, or within an interval, or not at all. Without intervals it is the Kalman filter.
//
// A node is a row of the data, and follows at most one other node. Layer l holds the l-th node of every
// chain, with the longest chains first, and each operation is vectorized over a layer. So a matrix here has
// a row for each node, and one of these layouts, in which a covariance is packed by get_packed_index:
//   moments  a mean (S columns), then its covariance
//   step     the coefficients of k steps by rows (S * S columns), then the covariance of their innovations

/** The position of entry (i, j) of a symmetric matrix, among (1, 1), (1, 2), (2, 2), (1, 3), ... */
int get_packed_index(int i, int j) {
  return (max(i, j) * (max(i, j) - 1)) %/% 2 + min(i, j);
}

/**
 * Apply each row's `step` (A, Q) to its `moments` (M, P), which gives (A M, A P A' + Q).
 *
 * M has `width` columns: 1 for a mean, and S for another step, with which the result is their composition.
 * If `is_known`, P is zero and is not read.
 */
matrix propagate_moments(matrix step, matrix moments, int S, int width, int is_known) {
  int count = rows(step);
  matrix[count, S * width + (S * (S + 1)) %/% 2] result;
  matrix[is_known ? 0 : count, S] cross;  // row i of A P
  for (i in 1:S) {
    for (j in 1:(is_known ? width : width + S)) {
      vector[count] total;
      for (k in 1:S) {
        int packed = get_packed_index(k, j - width);
        int column = j <= width ? (k - 1) * width + j : S * width + packed;
        if (k == 1) {
          total = step[:, (i - 1) * S + k] .* moments[:, column];
        } else {
          total = fma(step[:, (i - 1) * S + k], moments[:, column], total);
        }
      }
      if (j <= width) {
        result[:, (i - 1) * width + j] = total;
      } else {
        cross[:, j - width] = total;
      }
    }
    for (j in 1:i) {
      int packed = get_packed_index(i, j);
      vector[count] covariance = step[:, S * S + packed];
      for (k in 1:(is_known ? 0 : S)) {
        covariance = fma(cross[:, k], step[:, (j - 1) * S + k], covariance);
      }
      result[:, S * width + packed] = covariance;
    }
  }
  return result;
}

/**
 * The single steps, followed by longer ones. Each longer step is row `first_step` followed by row
 * `second_step` of an earlier stage, so k steps take about log2(k) stages.
 */
matrix compose_steps(matrix single_steps, int S, array[] int stage_size, array[] int first_step,
                     array[] int second_step) {
  int single_count = rows(single_steps);
  matrix[single_count + size(first_step), cols(single_steps)] steps;
  steps[1:single_count] = single_steps;
  int last = 0;
  for (count in stage_size) {
    int first = last + 1;
    last += count;
    matrix[count, cols(steps)] earlier = steps[first_step[first:last]];
    matrix[count, cols(steps)] later = steps[second_step[first:last]];
    steps[(single_count + first):(single_count + last)] = propagate_moments(later, earlier, S, S, 0);
  }
  return steps;
}

/**
 * The log likelihood of consecutive nodes in column 1, followed by the moments given their items.
 *
 * The items update the `predicted` moments in turn. An item's score has a standard normal prior. Given an
 * exact value it has no variance left, and given an interval it has the moments of a truncated normal. An
 * item that is exact or missing has an interval so wide that it adds nothing. The density of an exact value
 * omits its constant, and counts the log of its SD `exact_count` times, for the rows that it stands for.
 * The last item's update is skipped unless `needs_moments`.
 */
matrix update_moments(matrix predicted, int S, int first, matrix deviations, vector interval_center,
                      vector interval_half_width, array[] real noise_variance, array[,] int interval_index,
                      data matrix is_exact, data matrix exact_count, array[] int item_order,
                      array[] int item_variable, array[] int has_exact_values, array[] int has_intervals,
                      int needs_moments) {
  int count = rows(predicted);
  int last = first + count - 1;
  matrix[count, 1 + cols(predicted)] result;
  result[:, 2:] = predicted;
  vector[count] log_likelihood = make_soa_zeros(sum(interval_center[1:1]), count);
  for (item in item_order) {
    int d = item_variable[item];
    int diagonal = get_packed_index(d, d);
    vector[count] variance = result[:, 1 + S + diagonal];
    if (size(noise_variance)) {
      variance = variance + rep_vector(noise_variance[item], count);
    }
    vector[count] inverse_sd = inv_sqrt(variance);
    vector[count] error = deviations[first:last, item] - result[:, 1 + d];
    if (has_intervals[item]) {
      error = error + interval_center[interval_index[item, first:last]];
    }
    vector[count] score = error .* inverse_sd;

    vector[count] score_mean;
    vector[count] variance_change;  // of the score
    if (has_intervals[item]) {
      // The interval is reflected into the lower tail, where Phi keeps its relative accuracy.
      vector[count] half_width = interval_half_width[interval_index[item, first:last]] .* inverse_sd;
      vector[count] distance = abs(score) + 1e-300;
      vector[count] near_end = half_width - distance;
      vector[count] far_end = fma(half_width, -2.0, near_end);
      vector[count] probability = Phi(near_end) - Phi(far_end) + 1e-300;
      vector[count] normalizer = inv_sqrt(2 * pi()) ./ probability;
      vector[count] near_density = exp(-0.5 * square(near_end)) .* normalizer;
      vector[count] far_density = exp(-0.5 * square(far_end)) .* normalizer;
      log_likelihood = log_likelihood + log(probability);
      score_mean = (near_density - far_density) .* (score ./ distance);
      variance_change = far_end .* far_density - fma(near_end, near_density, square(score_mean));
    } else {
      score_mean = make_soa_zeros(sum(interval_center[1:1]), count);
      variance_change = score_mean;
    }
    if (has_exact_values[item]) {
      vector[count] exact_score = is_exact[first:last, item] .* score;
      log_likelihood = fma(exact_count[first:last, item], log(inverse_sd),
                           fma(square(exact_score), -0.5, log_likelihood));
      score_mean = score_mean + exact_score;
      variance_change = variance_change - is_exact[first:last, item];
    }

    if (needs_moments || item != item_order[size(item_order)]) {
      matrix[count, S] gain;  // each variable's covariance with the score
      for (i in 1:S) {
        int packed = get_packed_index(i, d);
        gain[:, i] = result[:, 1 + S + packed] .* inverse_sd;
      }
      for (i in 1:S) {
        vector[count] scaled_gain = gain[:, i] .* variance_change;
        result[:, 1 + i] = fma(gain[:, i], score_mean, result[:, 1 + i]);
        for (j in 1:i) {
          int packed = get_packed_index(i, j);
          result[:, 1 + S + packed] = fma(scaled_gain, gain[:, j], result[:, 1 + S + packed]);
        }
      }
    }
  }
  result[:, 1] = log_likelihood;
  return result;
}

/**
 * Each node's log likelihood given its chain's earlier nodes in column 1, followed, if `keeps_predictions`,
 * by the moments given those nodes.
 *
 * `lags` are the known values from which the chains start. `level_changes`, unless it has no rows, is the
 * mean at each node's parent less its own. The other arguments are those of update_moments.
 */
matrix run_filter(matrix steps, matrix lags, matrix level_changes, array[] int layer_size,
                  array[] int node_step, matrix deviations, vector interval_center,
                  vector interval_half_width, array[] real noise_variance, array[,] int interval_index,
                  data matrix is_exact, data matrix exact_count, array[] int item_order,
                  array[] int item_variable, array[] int has_exact_values, array[] int has_intervals,
                  int keeps_predictions) {
  int S = cols(lags);
  int moment_count = S + (S * (S + 1)) %/% 2;
  int layer_count = size(layer_size);
  matrix[size(node_step), keeps_predictions ? 1 + moment_count : 1] output;
  matrix[layer_size[1], moment_count] state;
  state[:, 1:S] = lags;
  int last = 0;
  for (layer in 1:layer_count) {
    int count = layer_size[layer];
    int first = last + 1;
    last += count;
    int is_first_layer = layer == 1;
    int is_continued = layer < layer_count;
    if (rows(level_changes) && !is_first_layer) {
      state[1:count, 1:S] = state[1:count, 1:S] + level_changes[first:last];
    }
    matrix[count, moment_count] previous = state[1:count];
    matrix[count, cols(steps)] step = steps[node_step[first:last]];
    matrix[count, moment_count] predicted = propagate_moments(step, previous, S, 1, is_first_layer);
    if (keeps_predictions) {
      output[first:last, 2:] = predicted;
    }
    matrix[count, 1 + moment_count] updated
        = update_moments(predicted, S, first, deviations, interval_center, interval_half_width, noise_variance,
                         interval_index, is_exact, exact_count, item_order, item_variable, has_exact_values,
                         has_intervals, is_continued);
    output[first:last, 1] = updated[:, 1];
    if (is_continued) {
      int continued_count = layer_size[layer + 1];
      state[1:continued_count] = updated[1:continued_count, 2:(1 + moment_count)];
    }
  }
  return output;
}
