// Copulas whose density is linear in theta, with odds = (1 + theta) / (1 - theta).

/** FGM: log(1 + theta (1 - 2u) (1 - 2v)), as a mixture of its two extremes, in which nothing cancels. */
vector compute_fgm_kernel(vector u, vector u_complement, vector v, vector v_complement, vector odds) {
  return log(2 * (u .* (odds .* v + v_complement) + u_complement .* (odds .* v_complement + v))
             ./ (1 + odds));
}

/**
 * The normal mode density, 1 + theta cos(a pi u) cos(b pi v), is FGM's at sin(mode pi p / 2)^2.
 * This gives the odds of that from min(p, 1 - p). An odd mode inverts them where p is above 1/2.
 */
vector compute_normal_mode_odds(vector smaller_tail, vector is_upper_half, int mode) {
  vector[rows(is_upper_half)] odds = square(tan((mode * pi() / 2) * smaller_tail)) + 1e-100;
  if (mode % 2) {
    odds = (1 - is_upper_half) .* odds + is_upper_half ./ odds;
  }
  return odds;
}
