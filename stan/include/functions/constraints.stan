// Transforms from the real line. Each adds its log Jacobian to the target, and no prior.

/** A scale above `scale_floor`, from the log of its excess over that floor. */
real constrain_scale_lp(real log_excess, data real scale_floor) {
  target += log_excess;
  return scale_floor + exp(log_excess);
}

/** Degrees of freedom nu above 2, from log(nu - 2). */
real constrain_degrees_of_freedom_lp(real log_excess) {
  target += log_excess;
  return 2 + exp(log_excess);
}
