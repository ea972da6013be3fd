// Bivariate VAR(1) with normal margins, in which any mean, coefficient or scale may switch with the
// dependence. In state s[t] = k, with the margin j = margin_index[k, d]:
//
//   y[t] - level[t] = Phi[k] (y[t - 1] - level[t - 1]) + e[t],  level[t] = mu[k] + mean_effects x[t]
//   e[t, d] ~ normal(0, scale[t, j])
//   log(scale[t, j] - scale_floor[j]) follows a random walk, unless scale_walk_index[d] is 0
//   e[t, 1] and e[t, 2] have a Gaussian copula with correlation tanh(z[k])
//   s[t] is a hidden Markov chain with K states, transition matrix A and a uniform initial distribution
//
// A random walk has independent steps, normal(0, walk_sd[k]) for each grid step.
// A time-varying parameter is sampled by its average over time, and has its prior on its initial value.
// Functions that end in _jacobian or _lp are changes of variables: they add a log Jacobian, and no prior.
functions {
  #include functions/memory_layout.stan
  #include functions/constraints.stan
  #include functions/normal_density.stan
  #include functions/var.stan
  #include functions/random_walk.stan
  #include functions/hmm.stan
  #include functions/switching.stan
  #include copulas/gaussian.stan
}
data {
  #include data/transitions.stan       // design_1, design_2, observed_count, pair_count
  #include data/priors.stan            // prior_mu_sd, prior_phi_sd, prior_sigma_mean, prior_z_sd
  #include data/mean_effects.stan      // prior_mean_effect_sd, mean_effect_*
  #include data/random_walks.stan      // N, elapsed, transition_index_*, prior_walk_sd_mean, basis_*
  #include data/hmm.stan               // K, prior_transition, gap_lengths, gap_index
  #include data/switching.stan         // *_index, *_count, *_center, scale_floor, has_ordered_states
  #include data/z_preconditioner.stan  // z_center, z_scale: affect efficiency only
}
transformed data {
  array[2] matrix[N, cols(design_1)] designs;
  designs[1] = expand_design(design_1, transition_index_1, N);
  designs[2] = expand_design(design_2, transition_index_2, N);
  matrix[N, 2] is_observed;
  is_observed[:, 1] = build_observed_mask(transition_index_1, N);
  is_observed[:, 2] = build_observed_mask(transition_index_2, N);
  vector[N] is_paired = is_observed[:, 1] .* is_observed[:, 2];
}
parameters {
  vector<offset=mu_distinct_center, multiplier=preconditioner_scale>[mu_count] mu_distinct;
  vector<offset=phi_distinct_center, multiplier=preconditioner_scale>[phi_count] phi_distinct;
  matrix<offset=mean_effect_center, multiplier=mean_effect_scale>[2, mean_covariate_count] mean_effects;
  vector<offset=unconstrained_scale_center, multiplier=preconditioner_scale>[margin_count]
      unconstrained_scale;
  vector<offset=z_center, multiplier=z_scale>[K] z;  // unordered, which samples better; sorted afterwards
  array[K] simplex[K] A;
  vector[walk_count] walk_sd_raw;
  matrix[N, walk_count] walk_raw;
}
transformed parameters {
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
  mu_distinct ~ normal(0, prior_mu_sd);
  phi_distinct ~ normal(0, prior_phi_sd);
  to_vector(mean_effects) ~ normal(0, prior_mean_effect_sd);

  // Dependence
  z ~ normal(0, prior_z_sd);
  for (k in 1:K) {
    A[k] ~ dirichlet(prior_transition[k]);
  }
  array[K] real z_state = to_array_1d(has_ordered_states ? sort_asc(z) : z);

  // Margins
  array[margin_count] real initial_scale;
  for (j in 1:margin_count) {
    real scale_average = unconstrained_scale[j];
    int d = margin_variable[j];
    real scale_coordinate = compute_initial_value(scale_average, walks, scale_walk_index[d]);
    initial_scale[j] = constrain_scale_lp(scale_coordinate, scale_floor[j]);
  }
  initial_scale ~ exponential(1 / prior_sigma_mean);

  // Each transition's log density in each state, with the states then summed out
  matrix[N, K] log_emission;
  for (k in 1:K) {
    vector[2] mu = mu_distinct[mu_index[k]];
    matrix[2, 2] Phi = [phi_distinct[phi_index[k, 1]]', phi_distinct[phi_index[k, 2]]'];
    matrix[N, 2] log_densities;
    matrix[N, 2] normal_scores;
    for (d in 1:2) {
      int j = margin_index[k, d];
      vector[N] residual = compute_var_residuals(designs[d], d, mu, Phi, mean_effects);
      vector[N] scale;
      if (scale_walk_index[d]) {
        vector[N] scale_walk = walks[:, scale_walk_index[d]];
        scale = compute_scale_path(initial_scale[j], scale_floor[j], scale_walk);
      } else {
        scale = rep_vector(initial_scale[j], N);
      }
      vector[N] normal_score = residual ./ scale;  // 0 where the variable is missing
      log_densities[:, d] = -0.5 * square(normal_score) - is_observed[:, d] .* log(scale);
      normal_scores[:, d] = normal_score;
    }
    vector[N] squared_sum = square(normal_scores[:, 1] + normal_scores[:, 2]);
    vector[N] squared_difference = square(normal_scores[:, 1] - normal_scores[:, 2]);
    vector[N] log_copula = compute_gaussian_copula_log_density(squared_sum, squared_difference, z_state[k]);
    log_emission[:, k] = log_densities[:, 1] + log_densities[:, 2] + is_paired .* log_copula;
  }
  target += compute_hmm_log_marginal(log_emission, A, gap_lengths, gap_index);
}
