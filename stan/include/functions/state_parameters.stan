// The constant parameters of the state-space programs, and their paths. Needs memory_layout.stan.

/**
 * The parameters, from coordinates of about unit posterior scale. Adds the log Jacobian.
 *
 * The data inform mean d through column d of I - Phi, summed over the lags, so it widens near a unit root. Its
 * deviation from the center is scaled by its precision relative to that at the center, which removes that funnel.
 */
array[] real transform_parameters_jacobian(vector raw, data vector center, data matrix cholesky,
                                           array[] int mu_position, array[,] int phi_position,
                                           data vector precision_floor, data matrix precision_weights) {
  array[rows(center)] real values = to_array_1d(center + cholesky * raw);
  int D = size(mu_position);
  for (d in 1:D) {
    real relative_precision = precision_floor[d];
    for (i in 1:D) {
      real sensitivity = i == d;
      for (lag in 1:(size(phi_position[i]) %/% D)) {
        sensitivity -= values[phi_position[i, (lag - 1) * D + d]];
      }
      relative_precision += precision_weights[i, d] * square(sensitivity);
    }
    int position = mu_position[d];
    values[position] = center[position] + (values[position] - center[position]) / sqrt(relative_precision);
    jacobian += -0.5 * log(relative_precision);
  }
  return values;
}

/** `initial_value` plus walk k, unless k is 0. */
vector build_effect_path(real initial_value, matrix walks, int k) {
  vector[rows(walks)] path = rep_vector(initial_value, rows(walks));
  if (k) {
    path = path + walks[:, k];
  }
  return path;
}

/** A scale whose excess over `scale_floor` has a log that follows walk k, unless k is 0. */
vector build_scale_path(real initial_scale, data real scale_floor, matrix walks, int k) {
  vector[rows(walks)] path = rep_vector(initial_scale, rows(walks));
  if (k) {
    path = scale_floor + (path - scale_floor) .* exp(walks[:, k]);
  }
  return path;
}

/** The coefficients of all responses, side by side, at the `times`. `Phi` has their initial values. */
matrix build_coefficient_paths(array[,] real Phi, matrix walks, array[,] int walk_index, array[] int times) {
  int lag_count = size(Phi[1]);
  matrix[size(times), size(Phi) * lag_count] paths;
  for (d in 1:size(Phi)) {
    for (j in 1:lag_count) {
      real initial_value = Phi[d, j];
      int k = walk_index[d, j];
      vector[size(times)] path = rep_vector(initial_value, size(times));
      if (k) {
        path = path + walks[times, k];
      }
      paths[:, (d - 1) * lag_count + j] = path;
    }
  }
  return paths;
}

/** The innovations of rows whose `lags` are known. The arguments after those are build_coefficient_paths'. */
matrix compute_innovations(matrix deviations, matrix lags, array[,] real Phi, matrix walks,
                           array[,] int walk_index, array[] int times) {
  int lag_count = size(Phi[1]);
  matrix[size(times), size(Phi)] innovations;
  for (d in 1:size(Phi)) {
    vector[size(times)] innovation = deviations[:, d];
    if (lag_count) {
      array[lag_count] real initial_values = Phi[d];
      vector[lag_count] coefficients = to_soa_vector(initial_values);
      innovation = innovation - lags * coefficients;
    }
    for (j in 1:lag_count) {
      int k = walk_index[d, j];
      if (k) {
        innovation = innovation - walks[times, k] .* lags[:, j];
      }
    }
    innovations[:, d] = innovation;
  }
  return innovations;
}
