/**
 * One equation's {Phi[d, 1], Phi[d, 2], log gap}, from a `point` on which the posterior is nearer normal.
 * Adds the log Jacobian. data/polytope.stan describes the other arguments.
 *
 * A support bound confines these three to a polytope, with a face for each transition. The posterior
 * concentrates in the edges between the nearest faces, and each edge is a funnel. So the distance to each
 * of those faces is an increasing, positive function of an unconstrained value, and the sampler sets
 * basis * unconstrained. That is the gradient of a convex barrier, so it maps the polytope onto all of R^3.
 *
 * The distances can only change together, to center + basis' * displacement, and Newton's method finds the
 * unconstrained values at which they do. Its step is a weighted regression; damped by log1p, it always
 * converges. The code uses scalars, as vectors this short would slow both the gradient and the build.
 */
array[] real transform_polytope_jacobian(array[] real point, data real sharpness,
                                         data array[,] real input_map, data array[,] real basis,
                                         data array[,,] real basis_products, data array[] real center,
                                         data array[] real unit, data array[,] real output_map) {
  int face_count = size(center);
  array[face_count] real unconstrained;
  array[face_count] real distance;
  array[3, 4] real equations;  // the regression's normal equations, made triangular
  array[3] real displacement;
  array[3] real result;
  for (i in 1:face_count) {
    unconstrained[i] = input_map[i, 1] * point[1] + input_map[i, 2] * point[2] + input_map[i, 3] * point[3]
                       + input_map[i, 4];
  }
  real largest_change = 1;
  for (iteration in 0:50) {
    array[face_count] real weight;  // the inverse of the distance's slope
    array[face_count] real response;
    for (i in 1:face_count) {
      // A softplus whose lower tail is a power, or one long leapfrog step could round a distance to zero.
      real argument = unconstrained[i] < 0 ? 6 * asinh(unconstrained[i] / 6) : unconstrained[i];
      distance[i] = log1p_exp(argument);
      weight[i] = exp(distance[i] - argument);
      if (unconstrained[i] < 0) {
        weight[i] *= cosh(argument / 6);
      }
      response[i] = weight[i] * (distance[i] - center[i]);
    }
    for (j in 1:3) {
      equations[j, 4] = dot_product(basis[j], response);
      for (k in j:3) {
        equations[j, k] = dot_product(basis_products[j, k], weight);
      }
      for (pivot in 1:(j - 1)) {
        real factor = equations[pivot, j] / equations[pivot, pivot];
        for (k in j:4) {
          equations[j, k] -= factor * equations[pivot, k];
        }
      }
    }
    displacement[3] = equations[3, 4] / equations[3, 3];
    displacement[2] = (equations[2, 4] - equations[2, 3] * displacement[3]) / equations[2, 2];
    displacement[1] = (equations[1, 4] - equations[1, 2] * displacement[2]
                       - equations[1, 3] * displacement[3]) / equations[1, 1];
    if (largest_change < 1e-4) {  // the error after such a step is its square
      break;
    } else if (iteration == 50) {
      // Not reject(): writing a draw rounds differently, and there it would turn the draw into NaN.
      jacobian += negative_infinity();
    }
    array[face_count] real change;
    largest_change = 1e-12;
    for (i in 1:face_count) {
      change[i] = weight[i] * (basis[1, i] * displacement[1] + basis[2, i] * displacement[2]
                               + basis[3, i] * displacement[3]) - response[i];
      largest_change = fmax(largest_change, abs(change[i]));
    }
    real damping = log1p(largest_change) / largest_change;
    for (i in 1:face_count) {
      unconstrained[i] += damping * change[i];
    }
  }
  for (j in 1:2) {
    result[j] = dot_product(output_map[j, 1:3], displacement) + output_map[j, 4];
  }

  // support_bound.stan gives these distances at the gap where exp(sharpness (1 - distance / gap)) sums to 1.
  // The log of that sum is convex and nearly linear in 1 / gap: four steps leave an error under 1e-12.
  for (i in 1:face_count) {
    distance[i] *= unit[i];
  }
  real rate = sharpness / min(distance);
  real mean_distance;  // the inverse of the log gap's slope when all distances grow alike
  for (iteration in 0:4) {
    array[face_count] real share;
    for (i in 1:face_count) {
      share[i] = exp(sharpness - rate * distance[i]);
    }
    real total = sum(share);
    mean_distance = dot_product(share, distance) / total;
    rate += log(total) / mean_distance;
  }
  result[3] = log(sharpness / rate);
  jacobian += -log(mean_distance * equations[1, 1] * equations[2, 2] * equations[3, 3]);
  return result;
}
