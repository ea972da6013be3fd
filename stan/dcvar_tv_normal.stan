// Bivariate VAR(1) with normal margins, time-varying scales and coefficients and time-varying dependence.
//
//   y[t] - level[t] = Phi[t] (y[t - 1] - level[t - 1]) + e[t],  level[t] = mu + mean_effects x[t]
//   Phi[t, d, j] follows a random walk, unless phi_walk_index[d, j] is 0
//   e[t, d] ~ normal(0, sigma[t, d]),  log(sigma[t, d] - scale_floor) follows a random walk
//   e[t, 1] and e[t, 2] have a Gaussian copula with correlation tanh(z[t])
//   z[t] = z_initial + covariates[t] beta + a random walk, unless z_walk_index is 0
//
// A random walk has independent steps, normal(0, walk_sd[k]) for each grid step.
// If reverting_count is 2, each scale has a long-run value in place of an initial one, and no random walk:
// its variance follows the GJR-GARCH recursion of functions/volatility.stan.
// A time-varying parameter is sampled by its average over time, and has its prior on its initial value.
// Functions that end in _jacobian or _lp are changes of variables: they add a log Jacobian, and no prior.
functions {
  #include functions/memory_layout.stan
  #include functions/constraints.stan
  #include functions/normal_density.stan
  #include functions/var.stan
  #include functions/random_walk.stan
  #include functions/volatility.stan
  #include copulas/gaussian.stan
}
data {
  #include data/transitions.stan            // design_1, design_2, observed_count, pair_count
  #include data/priors.stan                 // prior_mu_sd, prior_phi_sd, prior_sigma_mean, prior_z_sd
  #include data/mean_effects.stan           // prior_mean_effect_sd, mean_effect_*
  #include data/random_walks.stan           // N, elapsed, transition_index_*, prior_walk_sd_mean, basis_*
  #include data/volatility.stan             // reverting_count, leverage_*, time_*, the four beta priors
  #include data/z_path.stan                 // z_walk_*, covariates, prior_beta_sd, beta_scale
  #include data/var_preconditioner.stan     // mu_*, phi_*: affect efficiency only
  #include data/z_preconditioner.stan       // z_center, z_scale: affect efficiency only
  #include data/normal_preconditioner.stan  // log_scale_*: affect efficiency only
  real<lower=0> scale_floor;  // the lower bound of sigma
  array[2] int<lower=0, upper=walk_count> scale_walk_index;  // the walk of each log scale; 0 if none
  array[2, 2] int<lower=0, upper=walk_count> phi_walk_index;  // the walk of each coefficient; 0 if none
}
parameters {
  vector[2] mu_raw;
  vector[4] phi_raw;
  matrix<offset=mean_effect_center, multiplier=mean_effect_scale>[2, mean_covariate_count] mean_effects;
  vector[2] log_scale_raw;
  real<offset=z_center, multiplier=z_scale> z_average;  // over the transitions
  vector[covariate_count] beta_raw;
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
  vector[2] log_scale = log_scale_center + log_scale_cholesky * log_scale_raw;  // log(sigma - scale_floor)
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
  to_vector(mean_effects) ~ normal(0, prior_mean_effect_sd);

  // Dependence
  vector[covariate_count] beta = beta_scale .* beta_raw;
  vector[N] z_change = compute_z_change(walks, z_walk_index, z_walk_is_anchored, covariates, beta);
  real z_initial = z_average - sum(z_change) / N;
  vector[pair_count] z = rep_vector(z_initial, pair_count) + z_change[transition_index_1[1:pair_count]];
  z_initial ~ normal(0, prior_z_sd);
  beta ~ normal(0, prior_beta_sd);

  // Residuals, and the margins' parameters. Column d has a value for each row of variable d.
  matrix[N, 2] residuals;
  matrix[N, reverting_count] shocks;
  array[2] real initial_scales;
  for (d in 1:2) {
    int count = observed_count[d];
    vector[count] residual = compute_var_residuals(d == 1 ? design_1 : design_2, d, mu, Phi, mean_effects);
    array[count] int transition_index = d == 1 ? transition_index_1 : transition_index_2;
    for (j in 1:2) {
      int k = phi_walk_index[d, j];
      real phi_average = Phi[d, j];
      real phi_initial = compute_initial_value(phi_average, walks, k);
      phi_initial ~ normal(0, prior_phi_sd);
      if (k) {
        vector[count] centered_lag = compute_centered_lag(d == 1 ? design_1 : design_2, j, mu, mean_effects);
        residual = residual - center_walk(walks, k, transition_index) .* centered_lag;
      }
    }

    real log_scale_average = log_scale[d];
    real log_scale_initial = compute_initial_value(log_scale_average, walks, scale_walk_index[d]);
    real sigma_initial = constrain_scale_lp(log_scale_initial, scale_floor);
    sigma_initial ~ exponential(1 / prior_sigma_mean);

    residuals[1:count, d] = residual;
    initial_scales[d] = sigma_initial;
    if (reverting_count) {
      shocks[1:count, d] = compute_volatility_shocks(residual, sigma_initial, leverage, leverage_index[d]);
    }
  }

  // Margins
  matrix[pair_count, 2] normal_scores;
  for (d in 1:2) {
    int count = observed_count[d];
    vector[count] residual = residuals[1:count, d];
    real sigma_initial = initial_scales[d];
    vector[count] sigma;
    if (reverting_count) {
      real own_persistence = persistence[d];
      real own_reaction = reaction[d];
      real own_spillover = spillover[d];
      sigma = compute_garch_scale_path(sigma_initial, scale_floor, shocks, d, pair_count, own_persistence,
                                       own_reaction, own_spillover, time_order[d, 1:count], time_rank[d, 1:count]);
    } else {
      array[count] int transition_index = d == 1 ? transition_index_1 : transition_index_2;
      vector[count] scale_walk = walks[:, scale_walk_index[d]][transition_index];
      sigma = compute_scale_path(sigma_initial, scale_floor, scale_walk);
    }
    vector[count] normal_score = residual ./ sigma;
    normal_score ~ zero_mean_normal(1);
    target += -sum(log(sigma));  // with the line above, residual ~ normal(0, sigma)
    normal_scores[:, d] = normal_score[1:pair_count];
  }

  // Copula, for the transitions that observe both variables
  vector[pair_count] normal_score_1 = normal_scores[:, 1];
  vector[pair_count] normal_score_2 = normal_scores[:, 2];
  target += gaussian_copula_lpdf(normal_score_1 | normal_score_2, z);
}
