// Bivariate VAR(1) with any two margins, time-varying scales and Markov-switching dependence.
//
//   y[t] - level[t] = Phi (y[t - 1] - level[t - 1]) + e[t],  level[t] = mu + mean_effects x[t]
//   e[t, d] has mean 0 and one of these distributions, by family[d]:
//     normal       e ~ normal(0, scale)
//     exponential  scale + direction e ~ exponential(1 / scale)
//     gamma        scale + direction e ~ gamma(shape, shape / scale)
//     skew-normal  e ~ skew_normal(-scale shape sqrt(2 / pi), scale, shape / sqrt(1 - shape^2))
//     Student t    e ~ student_t(shape, 0, scale)
//   log(scale[t, d] - scale_floor[d]) follows a random walk
//   e[t, 1] and e[t, 2] have a Gaussian copula with correlation tanh(z[s[t]])
//   s[t] is a hidden Markov chain with K states, transition matrix A and a uniform initial distribution
//
// A random walk has independent steps, normal(0, walk_sd[k]) for each grid step.
// If reverting_count is 2, each scale has a long-run value in place of an initial one, and no random walk:
// its variance follows the GJR-GARCH recursion of functions/volatility.stan.
// A time-varying parameter is sampled by its average over time, and has its prior on its initial value.
// A soft barrier replaces the support bound of the exponential and the gamma (see evaluate_soft_margin).
// Functions that end in _jacobian or _lp are changes of variables: they add a log Jacobian, and no prior.
functions {
  #include functions/memory_layout.stan
  #include functions/constraints.stan
  #include functions/normal_density.stan
  #include functions/var.stan
  #include functions/random_walk.stan
  #include functions/volatility.stan
  #include functions/hmm.stan
  #include functions/interpolation.stan
  #include margins/preconditioner.stan
  #include margins/dispatch.stan
  #include margins/predictive.stan
  #include copulas/gaussian.stan
}
data {
  #include data/transitions.stan            // design_1, design_2, observed_count, pair_count
  #include data/priors.stan                 // prior_mu_sd, prior_phi_sd, prior_sigma_mean, prior_z_sd
  #include data/mean_effects.stan           // prior_mean_effect_sd, mean_effect_*
  #include data/random_walks.stan           // N, elapsed, transition_index_*, prior_walk_sd_mean, basis_*
  #include data/volatility.stan             // reverting_count, leverage_*, time_*, the four beta priors
  #include data/hmm.stan                    // K, prior_transition, gap_lengths, gap_index
  #include data/margin_families.stan        // family, direction, barrier_sharpness
  #include data/tables.stan                 // the interpolation tables of the normal scores
  #include data/var_preconditioner.stan     // mu_*, phi_*: affect efficiency only
  #include data/z_preconditioner.stan       // z_center, z_scale: affect efficiency only
  #include data/margin_preconditioner.stan  // margin_*: affect efficiency only
  array[2] real<lower=0> scale_floor;  // the lower bound of each scale
  array[2] int<lower=0, upper=walk_count> scale_walk_index;  // the walk of each log scale; 0 if none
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
  vector[walk_count] walk_sd_raw;
  matrix[N, walk_count] walk_raw;
  vector<lower=0, upper=1>[reverting_count] persistence;
  vector<lower=0, upper=1>[reverting_count] reaction;
  vector<lower=0, upper=1>[reverting_count] spillover;
  vector<lower=-1, upper=1>[leverage_count] leverage;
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
    step_sd ~ exponential(1 / prior_walk_sd_mean[k]);
    vector[N] basis_weights = scale_basis_weights_lp(walk_raw[:, k], step_sd, walk_information[k], basis_group,
                                                     basis_group_size, basis_group_squares);
    basis_weights ~ zero_mean_normal(step_sd);
    walks[:, k] = build_random_walk(basis_weights, elapsed, basis_values, basis_columns, basis_row_starts);
  }

  // Mean-reverting volatility
  persistence ~ beta(prior_persistence[1], prior_persistence[2]);
  reaction ~ beta(prior_reaction[1], prior_reaction[2]);
  spillover ~ beta(prior_spillover[1], prior_spillover[2]);
  (1 + leverage) / 2 ~ beta(prior_leverage[1], prior_leverage[2]);

  // Mean
  mu ~ normal(0, prior_mu_sd);
  to_vector(Phi) ~ normal(0, prior_phi_sd);
  to_vector(mean_effects) ~ normal(0, prior_mean_effect_sd);

  // Dependence
  z ~ normal(0, prior_z_sd);
  for (k in 1:K) {
    A[k] ~ dirichlet(prior_transition[k]);
  }

  // Residuals, and the margins' parameters. Column d has a value for each row of variable d.
  matrix[N, 2] residuals;
  matrix[N, reverting_count] shocks;
  array[2] real initial_scales;
  array[2] real shapes;
  for (d in 1:2) {
    int count = observed_count[d];
    vector[count] residual = compute_var_residuals(d == 1 ? design_1 : design_2, d, mu, Phi, mean_effects);

    real scale_coordinate = compute_initial_value(unconstrained_scale[d], walks, scale_walk_index[d]);
    real shape = constrain_margin_shape_lp(family[d], unconstrained_shape[d]);
    real initial_scale = constrain_margin_scale_lp(family[d], scale_coordinate, shape, scale_floor[d]);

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

    residuals[1:count, d] = residual;
    initial_scales[d] = initial_scale;
    shapes[d] = shape;
    if (reverting_count) {
      real long_run_sd = initial_scale * compute_unit_sd(family[d], shape);
      shocks[1:count, d] = compute_volatility_shocks(residual, long_run_sd, leverage, leverage_index[d]);
    }
  }

  // Margins
  matrix[pair_count, 2] normal_scores;
  for (d in 1:2) {
    int count = observed_count[d];
    vector[count] residual = residuals[1:count, d];
    real initial_scale = initial_scales[d];
    real shape = shapes[d];
    vector[count] scale;
    if (reverting_count) {
      real own_persistence = persistence[d];
      real own_reaction = reaction[d];
      real own_spillover = spillover[d];
      scale = compute_garch_scale_path(initial_scale, scale_floor[d], shocks, d, pair_count, own_persistence,
                                       own_reaction, own_spillover, time_order[d, 1:count], time_rank[d, 1:count]);
    } else {
      array[count] int transition_index = d == 1 ? transition_index_1 : transition_index_2;
      vector[count] scale_walk = walks[:, scale_walk_index[d]][transition_index];
      scale = compute_scale_path(initial_scale, scale_floor[d], scale_walk);
    }
    matrix[count, 2] density_and_score = evaluate_soft_margin(residual, family[d], scale, shape, direction[d],
                                                              barrier_sharpness, tables);
    target += sum(density_and_score[:, 1]);
    normal_scores[:, d] = density_and_score[1:pair_count, 2];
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
