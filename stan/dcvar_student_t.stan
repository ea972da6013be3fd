// Bivariate VAR(1) with Student t margins and time-varying dependence.
//
//   y[t] - level[t] = Phi (y[t - 1] - level[t - 1]) + e[t],  level[t] = mu + mean_effects x[t]
//   e[t, d] ~ student_t(nu[d], 0, scale[d])
//   e[t, 1] and e[t, 2] have a Gaussian copula with correlation tanh(z[t])
//   z[t] = z_initial + covariates[t] beta + a random walk, unless z_walk_index is 0
//
// A random walk has independent steps, normal(0, walk_sd[k]) for each grid step.
// Functions that end in _jacobian or _lp are changes of variables: they add a log Jacobian, and no prior.
functions {
  #include functions/memory_layout.stan
  #include functions/constraints.stan
  #include functions/normal_density.stan
  #include functions/var.stan
  #include functions/random_walk.stan
  #include functions/interpolation.stan
  #include margins/preconditioner.stan
  #include margins/student_t.stan
  #include copulas/gaussian.stan
}
data {
  #include data/transitions.stan            // design_1, design_2, observed_count, pair_count
  #include data/priors.stan                 // prior_mu_sd, prior_phi_sd, prior_sigma_mean, prior_z_sd
  #include data/mean_effects.stan           // prior_mean_effect_sd, mean_effect_*
  #include data/random_walks.stan           // N, elapsed, transition_index_*, prior_walk_sd_mean, basis_*
  #include data/z_path.stan                 // z_walk_*, covariates, prior_beta_sd, beta_scale
  #include data/tables.stan                 // the interpolation tables of the normal scores
  #include data/var_preconditioner.stan     // mu_*, phi_*: affect efficiency only
  #include data/z_preconditioner.stan       // z_center, z_scale: affect efficiency only
  #include data/margin_preconditioner.stan  // margin_*: affect efficiency only
  array[2] real<lower=0> scale_floor;  // the lower bound of each scale
}
transformed data {
  matrix[8 * 64, count_table_columns(tabulated_family)] tables
      = build_tables(tabulated_family, point_knots, shape_knots, point_factors, shape_factors);
}
parameters {
  vector[2] mu_raw;
  vector[4] phi_raw;
  matrix<offset=mean_effect_center, multiplier=mean_effect_scale>[2, mean_covariate_count] mean_effects;
  vector[margin_raw_count] margin_raw;
  real<offset=z_center, multiplier=z_scale> z_average;  // over the transitions
  vector[covariate_count] beta_raw;
  vector[walk_count] walk_sd_raw;
  matrix[N, walk_count] walk_raw;
}
transformed parameters {
  matrix[2, 2] Phi = to_matrix(phi_center + phi_cholesky * phi_raw, 2, 2, 0);
  vector[2] mu = transform_mean_jacobian(mu_raw, Phi, mu_center, mu_information_cholesky, prior_mu_sd);
  array[2] real unconstrained_scale = transform_margin_coordinates(mu_raw, phi_raw, margin_raw,
                                                                   margin_center[1:2], margin_cholesky[1:2]);
  array[2] real unconstrained_shape = transform_margin_coordinates(mu_raw, phi_raw, margin_raw,
                                                                   margin_center[3:4], margin_cholesky[3:4]);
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

  // Mean
  mu ~ normal(0, prior_mu_sd);
  to_vector(Phi) ~ normal(0, prior_phi_sd);
  to_vector(mean_effects) ~ normal(0, prior_mean_effect_sd);

  // Dependence
  vector[covariate_count] beta = beta_scale .* beta_raw;
  vector[N] z_change = compute_z_change(walks, z_walk_index, z_walk_is_anchored, covariates, beta);
  real z_initial = z_average - sum(z_change) / N;
  vector[pair_count] z = rep_vector(z_initial, pair_count) + z_change[transition_index_1[1:pair_count]];
  z_initial ~ normal(0, prior_z_sd);
  beta ~ normal(0, prior_beta_sd);

  // Margins
  matrix[pair_count, 2] normal_scores;
  for (d in 1:2) {
    int count = observed_count[d];
    vector[count] residual = compute_var_residuals(d == 1 ? design_1 : design_2, d, mu, Phi, mean_effects);

    real nu = constrain_degrees_of_freedom_lp(unconstrained_shape[d]);
    real scale = constrain_student_t_scale_lp(unconstrained_scale[d], nu, scale_floor[d]);
    nu - 2 ~ gamma(2, 0.1);
    scale ~ exponential(1 / prior_sigma_mean);

    vector[count] standardized = rep_vector(inv(scale), count) .* residual;
    target += sum(compute_student_t_log_density(standardized, nu)) - count * log(scale);
    vector[count] normal_score = compute_student_t_scores(standardized, nu, tables);
    normal_scores[:, d] = normal_score[1:pair_count];
  }

  // Copula, for the transitions that observe both variables
  vector[pair_count] normal_score_1 = normal_scores[:, 1];
  vector[pair_count] normal_score_2 = normal_scores[:, 2];
  target += gaussian_copula_lpdf(normal_score_1 | normal_score_2, z);
}
