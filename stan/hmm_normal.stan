// Bivariate VAR(1) with normal margins and Markov-switching dependence.
//
//   y[t] - level[t] = Phi (y[t - 1] - level[t - 1]) + e[t],  level[t] = mu + mean_effects x[t]
//   e[t, d] ~ normal(0, sigma[d])
//   e[t, 1] and e[t, 2] have a Gaussian copula with correlation tanh(z[s[t]])
//   s[t] is a hidden Markov chain with K states, transition matrix A and a uniform initial distribution
//
// Functions that end in _jacobian or _lp are changes of variables: they add a log Jacobian, and no prior.
functions {
  #include functions/memory_layout.stan
  #include functions/constraints.stan
  #include functions/normal_density.stan
  #include functions/var.stan
  #include functions/hmm.stan
  #include margins/normal.stan
  #include copulas/gaussian.stan
}
data {
  #include data/transitions.stan            // design_1, design_2, observed_count, pair_count
  #include data/priors.stan                 // prior_mu_sd, prior_phi_sd, prior_sigma_mean, prior_z_sd
  #include data/mean_effects.stan           // prior_mean_effect_sd, mean_effect_*
  #include data/hmm.stan                    // K, prior_transition, gap_lengths, gap_index
  #include data/var_preconditioner.stan     // mu_*, phi_*: affect efficiency only
  #include data/z_preconditioner.stan       // z_center, z_scale: affect efficiency only
  #include data/normal_preconditioner.stan  // log_scale_*: affect efficiency only
  real<lower=0> scale_floor;  // the lower bound of sigma
}
parameters {
  vector[2] mu_raw;
  vector[4] phi_raw;
  matrix<offset=mean_effect_center, multiplier=mean_effect_scale>[2, mean_covariate_count] mean_effects;
  vector[2] log_scale_raw;
  vector<offset=z_center, multiplier=z_scale>[K] z;  // unordered, which samples better; sorted afterwards
  array[K] simplex[K] A;
}
transformed parameters {
  matrix[2, 2] Phi = to_matrix(phi_center + phi_cholesky * phi_raw, 2, 2, 0);
  vector[2] mu = transform_mean_jacobian(mu_raw, Phi, mu_center, mu_information_cholesky, prior_mu_sd);
  vector[2] log_scale = log_scale_center + log_scale_cholesky * log_scale_raw;  // log(sigma - scale_floor)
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
  real sigma_1 = constrain_scale_lp(log_scale[1], scale_floor);
  real sigma_2 = constrain_scale_lp(log_scale[2], scale_floor);
  sigma_1 ~ exponential(1 / prior_sigma_mean);
  sigma_2 ~ exponential(1 / prior_sigma_mean);
  vector[observed_count[1]] residual_1 = compute_var_residuals(design_1, 1, mu, Phi, mean_effects);
  vector[observed_count[2]] residual_2 = compute_var_residuals(design_2, 2, mu, Phi, mean_effects);
  residual_1 ~ zero_mean_normal(sigma_1);
  residual_2 ~ zero_mean_normal(sigma_2);

  // Copula, for the transitions that observe both variables, with the states summed out
  vector[pair_count] normal_score_1 = compute_normal_scores(residual_1[1:pair_count], sigma_1);
  vector[pair_count] normal_score_2 = compute_normal_scores(residual_2[1:pair_count], sigma_2);
  vector[pair_count] squared_sum = square(normal_score_1 + normal_score_2);
  vector[pair_count] squared_difference = square(normal_score_1 - normal_score_2);
  matrix[pair_count, K] log_emission;
  for (k in 1:K) {
    real z_state = z[k];
    log_emission[:, k] = compute_gaussian_copula_log_density(squared_sum, squared_difference, z_state);
  }
  target += compute_hmm_log_marginal(log_emission, A, gap_lengths, gap_index);
}
