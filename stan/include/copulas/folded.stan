// A folded copula's density is f'(v) c(u, f(v)) + (1 - f'(v)) c(u, l(v)), where l(v) = f(v) - v.
//
// The map f has one or two parameters in (0, 1). f1: its slope. f2: its slopes at 0 and at 1. f3: the
// position of its slope at 0 between the smallest possible value and 1, and its slope at 1.

/**
 * The logits of the map's parameters; f1 has its one logit twice. The data determine the average slope far
 * better than the curvature, so `unconstrained` holds the logits' mean and half their difference.
 */
array[] real compute_fold_logits(vector unconstrained) {
  real half_difference = rows(unconstrained) == 2 ? unconstrained[2] : 0;
  return {unconstrained[1] - half_difference, unconstrained[1] + half_difference};
}

/**
 * x = -log f3(0), from the log ratio of the map's end slopes and its slope at 1. With t = x + log_ratio
 * = log(1 + 1 / c), that slope is x (1 - exp(-t)) / t, which is concave in x, so Newton's method converges
 * from below. The step that follows convergence makes the gradient exact.
 */
real solve_f3_intercept(real log_ratio, real end_slope) {
  real x = end_slope;
  real error = 1;
  int iteration = 0;
  while (abs(error) > 1e-13 && iteration < 60) {
    real t = x + log_ratio;
    real average = -expm1(-t) / t;
    error = end_slope - x * average;
    x += error / (average + x * (exp(-t) - average) / t);
    iteration += 1;
  }
  return x;
}

/** Column 1 is 1 - f(v), which stays accurate as v nears 1, and column 2 is f'(v). */
matrix evaluate_fold_map(vector v, vector v_complement, int fold, array[] real logits) {
  int count = rows(v);
  real start_parameter = inv_logit(logits[1]);
  real end_slope = inv_logit(logits[2]);
  vector[count] end_slopes = rep_vector(end_slope, count);
  matrix[count, 2] result;
  if (fold == 3) {
    real smallest_slope = end_slope * exp(-end_slope);
    real log_ratio = log((smallest_slope + start_parameter * (1 - smallest_slope)) / end_slope);
    real x = solve_f3_intercept(log_ratio, end_slope);
    real t = x + log_ratio;
    // log((1 + c) / (v + c))
    vector[count] log_quotient = log1p(v_complement ./ (v + rep_vector(inv(expm1(t)), count)));
    vector[count] log_f = rep_vector(-x / t, count) .* log_quotient;
    result[:, 1] = -expm1(log_f);
    result[:, 2] = end_slopes .* exp(log_f + log_quotient);
  } else {  // f1 is f2 with equal slopes
    vector[count] slope_change = rep_vector(start_parameter - end_slope, count) .* v_complement;
    result[:, 1] = v_complement .* (end_slopes + 0.5 * slope_change);
    result[:, 2] = end_slopes + slope_change;
  }
  return result;
}

/** log(weight exp(x) + (1 - weight) exp(y)). The shift by their maximum cancels from the gradient. */
vector compute_log_mixture(vector weight, vector x, vector y) {
  vector[rows(x)] shift = floor(0.5 * (x + y + abs(x - y)));
  return shift + log(weight .* exp(x - shift) + (1 - weight) .* exp(y - shift));
}
