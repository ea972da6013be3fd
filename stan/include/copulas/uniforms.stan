// The kernels take each uniform as a pair, p and q = 1 - p, both with full relative accuracy, so that
// neither tail rounds away.

/**
 * Normal scores clamped to [-35, 35]. A tail area of 1e-268 leaves room for the kernels' products, and
 * the margins' densities still have a gradient at such a point.
 */
vector clamp_normal_scores(vector score) {
  vector[rows(score)] clamped = score;
  if (dot_self(square(score)) > 35 ^ 4) {
    clamped = 0.5 * (abs(score + 35) - abs(score - 35));
  }
  return clamped;
}

/** q, for p = Phi(score). Unless some score is above 4, 1 - p has 11 digits and saves an erfc. */
vector compute_complement(vector p, vector score) {
  vector[rows(p)] q = 1 - p;
  if (sum(floor(p + 3e-5)) > 0) {
    q = 0.5 * erfc(sqrt(0.5) * score);
  }
  return q;
}
