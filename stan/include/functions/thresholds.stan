// The latent intervals of ordinal and censored responses. Needs memory_layout.stan.

/**
 * The thresholds of all items. The gaps between an item's free thresholds are scaled by
 * exp(gap_basis * spacing), and the thresholds are then put back on the center and the slope of evenly
 * spaced ones, which the latent mean and scale would otherwise absorb.
 */
array[] real compute_thresholds(array[] real spacing, data matrix gap_basis, data vector threshold_center,
                                data matrix threshold_offset, data matrix threshold_slope) {
  int threshold_count = rows(threshold_center);
  int gap_count = rows(gap_basis);
  vector[threshold_count] thresholds = threshold_center;
  if (size(spacing)) {
    vector[gap_count] gaps = exp(gap_basis * to_vector(spacing));
    thresholds += (threshold_offset * gaps) ./ (threshold_slope * gaps);
  }
  return to_array_1d(thresholds);
}

/** Each interval's center if `sign` is 1, and its half-width if `sign` is -1. */
vector combine_interval_ends(array[] real thresholds, array[] int lower_index, array[] int upper_index,
                             int sign) {
  array[size(lower_index)] real values;
  for (i in 1:size(lower_index)) {
    values[i] = (thresholds[upper_index[i]] + sign * thresholds[lower_index[i]]) / 2;
  }
  return to_soa_vector(values);
}
