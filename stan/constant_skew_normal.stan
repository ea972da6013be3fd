// Bivariate VAR(1) with skew-normal margins and constant dependence.
//
//   y[t] - level[t] = Phi (y[t - 1] - level[t - 1]) + e[t],  level[t] = mu + mean_effects x[t]
//   e[t, d] ~ skew_normal(-omega[d] delta[d] sqrt(2 / pi), omega[d], delta[d] / sqrt(1 - delta[d]^2))
//   e[t, 1] and e[t, 2] have a Gaussian copula with correlation tanh(z)
//
// Functions that end in _jacobian or _lp are changes of variables: they add a log Jacobian, and no prior.
functions {
  #include functions/memory_layout.stan
  #include functions/constraints.stan
  #include functions/var.stan
  #include functions/interpolation.stan
  #include margins/preconditioner.stan
  #include margins/skew_normal.stan
  #include copulas/gaussian.stan
}
data {
  #include data/transitions.stan            // design_1, design_2, observed_count, pair_count
  #include data/priors.stan                 // prior_mu_sd, prior_phi_sd, prior_sigma_mean, prior_z_sd
  #include data/mean_effects.stan           // prior_mean_effect_sd, mean_effect_*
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
  real<offset=z_center, multiplier=z_scale> z;
}
transformed parameters {
  matrix[2, 2] Phi = to_matrix(phi_center + phi_cholesky * phi_raw, 2, 2, 0);
  vector[2] mu = transform_mean_jacobian(mu_raw, Phi, mu_center, mu_information_cholesky, prior_mu_sd);
  array[2] real unconstrained_scale = transform_margin_coordinates(mu_raw, phi_raw, margin_raw,
                                                                   margin_center[1:2], margin_cholesky[1:2]);
  array[2] real unconstrained_shape = transform_margin_coordinates(mu_raw, phi_raw, margin_raw,
                                                                   margin_center[3:4], margin_cholesky[3:4]);
}
model {
  // Mean
  mu ~ normal(0, prior_mu_sd);
  to_vector(Phi) ~ normal(0, prior_phi_sd);
  to_vector(mean_effects) ~ normal(0, prior_mean_effect_sd);

  // Dependence
  z ~ normal(0, prior_z_sd);

  // Margins
  matrix[pair_count, 2] normal_scores;
  for (d in 1:2) {
    int count = observed_count[d];
    vector[count] residual = compute_var_residuals(d == 1 ? design_1 : design_2, d, mu, Phi, mean_effects);

    real delta = constrain_skew_normal_delta_lp(unconstrained_shape[d]);
    real omega = constrain_skew_normal_omega_lp(unconstrained_scale[d], delta, scale_floor[d]);
    delta ~ normal(0, 0.5);
    omega ~ normal(0, 1);

    vector[count] standardized = rep_vector(inv(omega), count) .* residual;
    matrix[count, 2] density_and_score = evaluate_skew_normal(standardized, delta, tables);
    target += sum(density_and_score[:, 1]) - count * log(omega);
    normal_scores[:, d] = density_and_score[1:pair_count, 2];
  }

  // Copula, for the transitions that observe both variables
  vector[pair_count] normal_score_1 = normal_scores[:, 1];
  vector[pair_count] normal_score_2 = normal_scores[:, 2];
  target += constant_gaussian_copula_lpdf(normal_score_1 | normal_score_2, z, pair_count);
}
