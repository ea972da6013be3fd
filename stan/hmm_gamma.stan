// Bivariate VAR(1) with shifted gamma margins and Markov-switching dependence.
//
//   y[t] - level[t] = Phi (y[t - 1] - level[t - 1]) + e[t],  level[t] = mu + mean_effects x[t]
//   m[d] + direction[d] e[t, d] ~ gamma(shape[d], shape[d] / m[d])
//   e[t, 1] and e[t, 2] have a Gaussian copula with correlation tanh(z[s[t]])
//   s[t] is a hidden Markov chain with K states, transition matrix A and a uniform initial distribution
//
// Functions that end in _jacobian or _lp are changes of variables: they add a log Jacobian, and no prior.
functions {
  #include functions/memory_layout.stan
  #include functions/constraints.stan
  #include functions/var.stan
  #include functions/hmm.stan
  #include functions/interpolation.stan
  #include margins/preconditioner.stan
  #include margins/polytope.stan
  #include margins/support_bound.stan
  #include margins/gamma.stan
  #include copulas/gaussian.stan
}
data {
  #include data/transitions.stan            // design_1, design_2, observed_count, pair_count
  #include data/priors.stan                 // prior_mu_sd, prior_phi_sd, prior_sigma_mean, prior_z_sd
  #include data/mean_effects.stan           // prior_mean_effect_sd, mean_effect_*
  #include data/hmm.stan                    // K, prior_transition, gap_lengths, gap_index
  #include data/margin_families.stan        // family, direction, barrier_sharpness
  #include data/tables.stan                 // the interpolation tables of the normal scores
  #include data/var_preconditioner.stan     // mu_*, phi_*: affect efficiency only
  #include data/z_preconditioner.stan       // z_center, z_scale: affect efficiency only
  #include data/margin_preconditioner.stan  // margin_*: affect efficiency only
  #include data/polytope.stan               // polytope_*: affect efficiency only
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
  vector<offset=z_center, multiplier=z_scale>[K] z;  // unordered, which samples better; sorted afterwards
  array[K] simplex[K] A;
}
transformed parameters {
  matrix[2, 2] Phi = to_matrix(phi_center + phi_cholesky * phi_raw, 2, 2, 0);
  vector[2] mu = transform_mean_jacobian(mu_raw, Phi, mu_center, mu_information_cholesky, prior_mu_sd);
  array[2] real unconstrained_scale = transform_margin_coordinates(mu_raw, phi_raw, margin_raw,
                                                                   margin_center[1:2], margin_cholesky[1:2]);
  array[2] real unconstrained_shape = transform_margin_coordinates(mu_raw, phi_raw, margin_raw,
                                                                   margin_center[3:4], margin_cholesky[3:4]);

  // A support bound confines each equation to a polytope, whose edges this transform smooths.
  for (d in 1:2) {
    if (polytope_sharpness[d] > 0) {
      array[3] real point = {Phi[d, 1], Phi[d, 2], unconstrained_scale[d]};
      array[3] real transformed_point
          = transform_polytope_jacobian(point, polytope_sharpness[d], polytope_input_map[d],
                                        polytope_basis[d], polytope_basis_products[d], polytope_center[d],
                                        polytope_unit[d], polytope_output_map[d]);
      Phi[d, 1] = transformed_point[1];
      Phi[d, 2] = transformed_point[2];
      unconstrained_scale[d] = transformed_point[3];
    }
  }
}
model {
  // Mean
  mu ~ normal(0, prior_mu_sd);
  to_vector(Phi) ~ normal(0, prior_phi_sd);
  to_vector(mean_effects) ~ normal(0, prior_mean_effect_sd);

  // Dependence
  z ~ normal(0, prior_z_sd);
  for (k in 1:K) {
    A[k] ~ dirichlet(prior_transition[k]);
  }

  // Margins
  matrix[pair_count, 2] normal_scores;
  for (d in 1:2) {
    int count = observed_count[d];
    vector[count] residual = compute_var_residuals(d == 1 ? design_1 : design_2, d, mu, Phi, mean_effects);

    vector[count] signed_residual = direction[d] * residual;
    real log_mean = compute_bounded_log_mean_lp(signed_residual, unconstrained_scale[d], family[d]);
    real log_shape = compute_bounded_log_shape(signed_residual, log_mean, unconstrained_shape[d]);
    real m = constrain_scale_lp(log_mean, 0);
    real shape = constrain_gamma_shape_lp(log_shape);
    m ~ lognormal(0, 0.5);
    shape ~ lognormal(0, 0.5);

    vector[count] x = rep_vector(m, count) + signed_residual;
    x ~ gamma(shape, shape / m);
    vector[count] normal_score = direction[d] * compute_gamma_scores(x, m, shape, tables);
    normal_scores[:, d] = normal_score[1:pair_count];
  }

  // Copula, for the transitions that observe both variables, with the states summed out
  vector[pair_count] normal_score_1 = normal_scores[:, 1];
  vector[pair_count] normal_score_2 = normal_scores[:, 2];
  vector[pair_count] squared_sum = square(normal_score_1 + normal_score_2);
  vector[pair_count] squared_difference = square(normal_score_1 - normal_score_2);
  matrix[pair_count, K] log_emission;
  for (k in 1:K) {
    real z_state = z[k];
    log_emission[:, k] = compute_gaussian_copula_log_density(squared_sum, squared_difference, z_state);
  }
  target += compute_hmm_log_marginal(log_emission, A, gap_lengths, gap_index);
}
