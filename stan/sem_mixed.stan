// Latent bivariate VAR(1) with any two margins, measured by indicators.
//
//   responses[t, i] ~ normal(intercept[i] + loading[i] x[t, d], error_sd[i]) for indicator i of variable d
//   x[t] - mu = Phi[t] (x[t - 1] - mu) + e[t]
//   e[t, d] has mean 0 and one of these distributions, by family[d]:
//     normal       e ~ normal(0, scale)
//     exponential  scale + direction e ~ exponential(1 / scale)
//     gamma        scale + direction e ~ gamma(shape, shape / scale)
//     skew-normal  e ~ skew_normal(-scale shape sqrt(2 / pi), scale, shape / sqrt(1 - shape^2))
//     Student t    e ~ student_t(shape, 0, scale)
//   e[t, 1] and e[t, 2] have a Gaussian copula with correlation tanh(z[t])
//   Each of Phi[t, d, j], log(scale[t, d] - scale_floor[d]) and z[t] is constant or follows a random walk
//   At the start of a sequence, x is normal about mu with SDs exp(start_log_sd) and correlation tanh(start_z)
//
// A random walk has independent steps, normal(0, walk_sd[k]) for each grid step.
// A time-varying parameter is sampled by its average over time, and has its prior on its initial value.
// The states x are sampled, so the exponential and the gamma have a soft barrier (see evaluate_soft_margin).
// Functions that end in _jacobian or _lp are changes of variables: they add a log Jacobian, and no prior.
functions {
  #include functions/memory_layout.stan
  #include functions/constraints.stan
  #include functions/normal_density.stan
  #include functions/var.stan
  #include functions/random_walk.stan
  #include functions/indicators.stan
  #include functions/interpolation.stan
  #include margins/dispatch.stan
  #include copulas/gaussian.stan
}
data {
  #include data/priors.stan           // prior_mu_sd, prior_phi_sd, prior_sigma_mean, prior_z_sd
  #include data/indicators.stan       // node_count, responses, is_observed, scored_*, the indicators' priors
  #include data/latent_process.stan   // path_*, scale_floor, the random walks' data, parameter_*, mu_*
  #include data/margin_families.stan  // family, direction, barrier_sharpness
  #include data/tables.stan           // the interpolation tables of the normal scores
  int<lower=1> sequence_count;                                           // the number of sequences
  array[sequence_count] int<lower=1, upper=node_count> sequence_starts;  // the first node of each
  array[node_count - sequence_count] int<lower=1, upper=node_count> previous_node;  // of each step
  array[node_count - sequence_count] int<lower=1, upper=node_count> current_node;   // of each step
  matrix<lower=0>[node_count, 2] neighbor_information;  // of x given its neighbors; affects efficiency only
  matrix[node_count, 2] neighbor_weighted_mean;         // that precision times the mean; likewise
}
transformed data {
  matrix[8 * 64, count_table_columns(tabulated_family)] tables
      = build_tables(tabulated_family, point_knots, shape_knots, point_factors, shape_factors);
  int step_count = node_count - sequence_count;
  array[step_count] int step_path_index = path_index[current_node];
}
parameters {
  vector[2] mu_raw;
  vector[raw_count] parameter_raw;
  vector[walk_count] walk_sd_raw;
  matrix[N, walk_count] walk_raw;
  matrix[node_count, 2] state_raw;
}
transformed parameters {
  // Entries 1 to 7 are the paths' averages, 8 and 9 the unconstrained shapes, and 10 to 12 start_log_sd and
  // start_z. Then come each indicator's loading, then its log(error_sd - error_floor), then its intercept.
  array[12 + 3 * indicator_count] real parameter_vector
      = to_array_1d(parameter_center + parameter_cholesky * parameter_raw);
  vector[2] mu = transform_mean_jacobian(mu_raw, to_matrix(parameter_vector[1:4], 2, 2, 0), mu_center,
                                         mu_information_cholesky, prior_mu_sd);
  vector[walk_count] walk_sd = transform_step_sds_jacobian(walk_sd_raw, walk_sd_floor, walk_information,
                                                           elapsed);
}
model {
  // Random walks. Normal basis weights are equivalent to normal steps with the same SD.
  matrix[N, walk_count] walks;
  for (k in 1:walk_count) {
    real step_sd = walk_sd[k];
    vector[N] basis_weights = scale_basis_weights_lp(walk_raw[:, k], step_sd, walk_information[k],
                                                     basis_group, basis_group_size, basis_group_squares);
    step_sd ~ exponential(1 / prior_walk_sd_mean[k]);
    basis_weights ~ zero_mean_normal(step_sd);
    walks[:, k] = build_random_walk(basis_weights, elapsed, basis_values, basis_columns, basis_row_starts);
  }

  // Paths of the latent process: Phi by rows (1 to 4), the unconstrained scales (5 and 6) and z (7)
  array[7] real initial;
  matrix[path_length, 7] paths;
  for (k in 1:7) {
    initial[k] = compute_initial_value(parameter_vector[k], walks, path_walk_index[k]);
    if (path_walk_index[k]) {
      paths[:, k] = rep_vector(initial[k], N) + walks[:, path_walk_index[k]];
    } else {
      paths[:, k] = rep_vector(initial[k], path_length);
    }
  }
  array[4] real phi_initial = initial[1:4];
  real z_initial = initial[7];
  array[2] real start_log_sd = parameter_vector[10:11];
  real start_z = parameter_vector[12];
  mu ~ normal(0, prior_mu_sd);
  phi_initial ~ normal(0, prior_phi_sd);
  z_initial ~ normal(0, prior_z_sd);
  start_log_sd ~ normal(0, 1);
  start_z ~ normal(0, 1);

  // Indicators. Their log density is weighted_mean * x - information * x^2 / 2 plus a constant.
  array[indicator_count] real loading = segment(parameter_vector, 13, indicator_count);
  array[indicator_count] real log_error_excess = segment(parameter_vector, 13 + indicator_count,
                                                         indicator_count);
  array[indicator_count] real intercept = tail(parameter_vector, indicator_count);
  loading ~ normal(0, prior_loading_sd);
  log_error_excess ~ normal(log(prior_sigma_e_median), 1);
  intercept ~ normal(0, prior_mu_sd);
  array[indicator_count] real error_sd;
  for (i in 1:indicator_count) {
    error_sd[i] = error_floor + exp(log_error_excess[i]);
  }
  matrix[node_count, 2] information = compute_indicator_information(is_observed, first_indicator, loading,
                                                                    error_sd);
  matrix[node_count, 2] weighted_mean
      = compute_indicator_weighted_mean(responses, is_observed, first_indicator, intercept, loading,
                                        error_sd);
  target += compute_indicator_log_constant(scored_count, scored_sum, scored_squares, intercept, error_sd);

  // Latent states. Each is sampled in units of its SD given its indicators and its neighbors, about its mean
  // given those. Initial estimates stand in for the neighbors, so precise indicators make no funnel.
  matrix[node_count, 2] precision = information + neighbor_information;
  matrix[node_count, 2] x = (weighted_mean + neighbor_weighted_mean + sqrt(precision) .* state_raw)
                            ./ precision;
  target += -0.5 * sum(log(precision));  // log Jacobian
  target += sum(x .* (weighted_mean - 0.5 * (information .* x)));
  matrix[node_count, 2] centered_x;
  for (d in 1:2) {
    centered_x[:, d] = x[:, d] - rep_vector(mu[d], node_count);
  }

  // The first state of each sequence
  real start_sd_1 = exp(start_log_sd[1]);
  real start_sd_2 = exp(start_log_sd[2]);
  vector[sequence_count] start_1 = centered_x[:, 1][sequence_starts];
  vector[sequence_count] start_2 = centered_x[:, 2][sequence_starts];
  start_1 ~ zero_mean_normal(start_sd_1);
  start_2 ~ zero_mean_normal(start_sd_2);
  vector[sequence_count] start_score_1 = compute_normal_scores(start_1, start_sd_1);
  vector[sequence_count] start_score_2 = compute_normal_scores(start_2, start_sd_2);
  target += constant_gaussian_copula_lpdf(start_score_1 | start_score_2, start_z, sequence_count);

  // Margins
  vector[step_count] lag_1 = centered_x[:, 1][previous_node];
  vector[step_count] lag_2 = centered_x[:, 2][previous_node];
  matrix[step_count, 2] normal_scores;
  for (d in 1:2) {
    vector[step_count] residual = centered_x[:, d][current_node]
                                  - paths[:, 2 * d - 1][step_path_index] .* lag_1
                                  - paths[:, 2 * d][step_path_index] .* lag_2;

    real shape = constrain_margin_shape_lp(family[d], parameter_vector[7 + d]);
    real initial_scale = constrain_margin_scale_lp(family[d], initial[4 + d], shape, scale_floor[d]);
    if (is_shifted_family(family[d])) {
      initial_scale ~ lognormal(0, 0.5);
    } else if (is_skew_normal_family(family[d])) {
      initial_scale ~ normal(0, 1);
    } else {
      initial_scale ~ exponential(1 / prior_sigma_mean);
    }
    if (is_gamma_family(family[d])) {
      shape ~ lognormal(0, 0.5);
    } else if (is_student_t_family(family[d])) {
      shape - 2 ~ gamma(2, 0.1);
    } else {
      shape ~ normal(0, 0.5);  // the skew-normal's delta; a constant 0 if the family has no shape
    }

    vector[path_length] scale_walk = paths[:, 4 + d] - rep_vector(initial[4 + d], path_length);
    vector[path_length] scale_path = compute_scale_path(initial_scale, scale_floor[d], scale_walk);
    vector[step_count] scale = scale_path[step_path_index];
    matrix[step_count, 2] density_and_score = evaluate_soft_margin(residual, family[d], scale, shape,
                                                                   direction[d], barrier_sharpness, tables);
    target += sum(density_and_score[:, 1]);
    normal_scores[:, d] = density_and_score[:, 2];
  }

  // Copula
  vector[step_count] normal_score_1 = normal_scores[:, 1];
  vector[step_count] normal_score_2 = normal_scores[:, 2];
  vector[step_count] z = paths[:, 7][step_path_index];
  target += gaussian_copula_lpdf(normal_score_1 | normal_score_2, z);
}
