// Mean-reverting volatility: GJR-GARCH(1, 1) with spillover. For u = innovation / long-run SD, a variable's
// variance relative to its long-run value starts at 1, and after each row that observes the variable
//   v <- 1 - persistence + persistence ((1 - reaction) v + reaction ((1 - spillover) own + spillover other))
// where `own` and `other` are the two variables' shocks, u^2 + leverage u |u|.
// Needs memory_layout.stan.

/** The shock of each residual. `leverage_index` is 0 for a variable without leverage. */
vector compute_volatility_shocks(vector residual, real long_run_sd, vector leverage, int leverage_index) {
  int count = rows(residual);
  real own_leverage = leverage_index ? sum(leverage[leverage_index:leverage_index]) : 0;
  vector[count] u = rep_vector(inv(long_run_sd), count) .* residual;
  return u .* (u + rep_vector(own_leverage, count) .* abs(u));
}

/**
 * v[1] = 1 and v[t + 1] = decay v[t] + increments[t]; the last increment is unused.
 *
 * v[s + j] = decay^j (v[s] + sum over i <= j of increments[s + i - 1] / decay^i) is a cumulative sum, which is
 * restarted at each block so that the powers do not overflow.
 */
vector solve_variance_recursion(vector increments, real decay) {
  int count = rows(increments);
  int block_length = 64;
  vector[block_length] log_powers = rep_vector(log(decay), block_length)
                                    .* linspaced_vector(block_length, 1, block_length);
  vector[block_length] powers = exp(log_powers);
  vector[block_length] inverse_powers = exp(-log_powers);
  vector[count] variance = make_soa_zeros(decay, count) + 1;
  for (block in 1:((count + block_length - 2) %/% block_length)) {
    int start = 1 + (block - 1) * block_length;
    int length = min(block_length, count - start);
    real initial = sum(variance[start:start]);
    vector[length] sums = cumulative_sum(increments[start:(start + length - 1)] .* inverse_powers[1:length]);
    variance[(start + 1):(start + length)] = powers[1:length] .* (rep_vector(initial, length) + sums);
  }
  return variance;
}

/**
 * The scale at each row of variable d, whose excess over `scale_floor` is proportional to sqrt(v).
 *
 * Column d of `shocks` is in the order of that variable's rows. A row that lacks the other variable, which
 * is any after the first `pair_count`, takes its own shock for the other's.
 */
vector compute_garch_scale_path(real long_run_scale, data real scale_floor, matrix shocks, int d, int pair_count,
                                real persistence, real reaction, real spillover, array[] int time_order,
                                array[] int time_rank) {
  int count = size(time_order);
  vector[count] own = shocks[1:count, d];
  vector[count] other = shocks[1:count, d];
  other[1:pair_count] = shocks[1:pair_count, 3 - d];
  real own_weight = persistence * reaction * (1 - spillover);
  real other_weight = persistence * reaction * spillover;
  vector[count] increments = rep_vector(1 - persistence, count) + rep_vector(own_weight, count) .* own
                             + rep_vector(other_weight, count) .* other;
  vector[count] ordered_increments = increments[time_order];
  real decay = persistence * (1 - reaction);
  vector[count] variance = solve_variance_recursion(ordered_increments, decay);
  return scale_floor + rep_vector(long_run_scale - scale_floor, count) .* sqrt(variance[time_rank]);
}
