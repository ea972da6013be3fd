/** normal(0, sigma) without its constant. On a long vector it is faster than Stan's normal_lpdf. */
real zero_mean_normal_lpdf(vector x, real sigma) {
  return -0.5 * dot_self(x) / square(sigma) - rows(x) * log(sigma);
}

/** zero_mean_normal of `count` values, from a shorter vector `x` with the same sum of squares. */
real compressed_normal_lpdf(vector x, real sigma, data real count) {
  return -0.5 * dot_self(x) / square(sigma) - count * log(sigma);
}
