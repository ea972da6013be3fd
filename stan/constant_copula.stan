// Bivariate VAR(1) with any two margins, any copula and constant dependence.
//
//   y[t] - level[t] = Phi (y[t - 1] - level[t - 1]) + e[t],  level[t] = mu + mean_effects x[t]
//   e[t, d] has mean 0 and one of these distributions, by family[d]:
//     normal       e ~ normal(0, scale)
//     exponential  scale + direction e ~ exponential(1 / scale)
//     gamma        scale + direction e ~ gamma(shape, shape / scale)
//     skew-normal  e ~ skew_normal(-scale shape sqrt(2 / pi), scale, shape / sqrt(1 - shape^2))
//     Student t    e ~ student_t(shape, 0, scale)
//   e[t, 1] and e[t, 2] have any copula, with the parameter link(z) of copulas/dispatch.stan
//
// Functions that end in _jacobian or _lp are changes of variables: they add a log Jacobian, and no prior.
functions {
  #include functions/memory_layout.stan
  #include functions/constraints.stan
  #include functions/var.stan
  #include functions/interpolation.stan
  #include margins/preconditioner.stan
  #include margins/polytope.stan
  #include margins/dispatch.stan
  #include copulas/dispatch.stan
}
data {
  #include data/transitions.stan            // design_1, design_2, observed_count, pair_count
  #include data/priors.stan                 // prior_mu_sd, prior_phi_sd, prior_sigma_mean, prior_z_sd
  #include data/mean_effects.stan           // prior_mean_effect_sd, mean_effect_*
  #include data/copula.stan                 // copula_*, t_table
  #include data/margin_families.stan        // family, direction, barrier_sharpness
  #include data/tables.stan                 // the interpolation tables of the normal scores
  #include data/var_preconditioner.stan     // mu_*, phi_*: affect efficiency only
  #include data/z_preconditioner.stan       // z_center, z_scale: affect efficiency only
  #include data/margin_preconditioner.stan  // margin_*: affect efficiency only
  #include data/polytope.stan               // polytope_*: affect efficiency only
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
  vector<offset=copula_shape_center, multiplier=copula_shape_scale>[copula_shape_count]
      unconstrained_copula_shape;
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
  real copula_nu = copula_fixed_nu;
  array[2] real fold_logits = {0, 0};
  if (copula_fold) {
    fold_logits = compute_fold_logits(unconstrained_copula_shape);
    fold_logits[1:copula_shape_count] ~ logistic(0, 1);  // each parameter of the map is uniform(0, 1)
  } else if (copula_shape_count) {
    copula_nu = constrain_degrees_of_freedom_lp(unconstrained_copula_shape[1]);
    copula_nu - 2 ~ gamma(2, 0.1);
  }

  // Margins
  matrix[pair_count, 2] normal_scores;
  for (d in 1:2) {
    int count = observed_count[d];
    vector[count] residual = compute_var_residuals(d == 1 ? design_1 : design_2, d, mu, Phi, mean_effects);

    vector[count] signed_residual = direction[d] * residual;
    real scale_coordinate = unconstrained_scale[d];
    real shape_coordinate = unconstrained_shape[d];
    if (is_shifted_family(family[d])) {  // keeps every residual inside the support
      scale_coordinate = compute_bounded_log_mean_lp(signed_residual, unconstrained_scale[d], family[d]);
      shape_coordinate = compute_bounded_log_shape(signed_residual, scale_coordinate, unconstrained_shape[d]);
    }
    real shape = constrain_margin_shape_lp(family[d], shape_coordinate);
    real scale = constrain_margin_scale_lp(family[d], scale_coordinate, shape, scale_floor[d]);

    if (is_shifted_family(family[d])) {
      scale ~ lognormal(0, 0.5);
    } else if (is_skew_normal_family(family[d])) {
      scale ~ normal(0, 1);
    } else {
      scale ~ exponential(1 / prior_sigma_mean);
    }
    if (is_gamma_family(family[d])) {
      shape ~ lognormal(0, 0.5);
    } else if (is_student_t_family(family[d])) {
      shape - 2 ~ gamma(2, 0.1);
    } else {
      shape ~ normal(0, 0.5);  // the skew-normal's delta; a constant 0 if the family has no shape
    }

    vector[count] standardized = standardize_residuals(signed_residual, family[d], scale);
    matrix[count, 2] density_and_score = evaluate_standard_margin(standardized, family[d], shape,
                                                                  direction[d], tables);
    target += sum(density_and_score[:, 1]) - count * log(scale);
    normal_scores[:, d] = density_and_score[1:pair_count, 2];
  }

  // Copula, for the transitions that observe both variables
  vector[pair_count] normal_score_1 = normal_scores[:, 1];
  vector[pair_count] normal_score_2 = normal_scores[:, 2];
  matrix[pair_count, copula_fold ? 7 : 4] copula_arguments
      = prepare_copula_arguments(normal_score_1, normal_score_2, copula_nu, fold_logits, copula_base,
                                 copula_modes, copula_fold, copula_mirror, copula_signs, copula_transpose,
                                 t_table);
  vector[pair_count] z_path = rep_vector(z, pair_count);
  target += sum(compute_copula_log_density(copula_arguments, z_path, copula_nu, copula_base, copula_fold));
}
