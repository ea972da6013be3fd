// y[t] = mu[k] + Phi[k] (y[t - 1] - mu[k]) + e[t] in state k of a hidden Markov chain, with any
// margins and a Gaussian copula. The correlation switches, and so may any mean, coefficient or margin.
// Bounds are soft, so that one state's floor is not set by another state's data.
functions {
  #include var/functions.stan
  #include walk/functions.stan
  #include margins/mixed/functions.stan
  #include copulas/gaussian.stan
  #include dependence/regimes/functions.stan
}
data {
  #include var/data.stan
  #include walk/data.stan
  #include dependence/regimes/data.stan
  #include switching/data.stan
  #include switching/family_data.stan
}
transformed data {
  #include switching/rows.stan
  #include margins/tables.stan
}
parameters {
  #include switching/parameters.stan
  vector<offset=form_centre, multiplier=5 * free_width>[n_forms] margin_form;
  #include dependence/regimes/parameters.stan
  #include walk/parameters.stan
}
transformed parameters {
  #include walk/transformed.stan
}
model {
  #include walk/paths.stan
  #include switching/priors.stan
  array[n_margins] real form = rep_array(0, n_margins);
  array[n_margins] real log_excess;
  form[form_margin] = to_array_1d(margin_form);
  for (j in 1:n_margins) {
    log_excess[j] = margin_log_excess_lp(family[j], size_at_start[j], form[j], scale_floor[j],
                                         prior_sigma_eps_mean);
  }
  matrix[n, K] log_emission;
  for (k in 1:K) {
    matrix[n, 2] density;
    matrix[n, 2] score;
    for (d in 1:2) {
      #include switching/innovation.stan
      matrix[n, 2] terms = margin_terms(e, scale, form[j], family[j], direction[j], barrier, tables);
      score[:, d] = terms[:, 2];
      density[:, d] = seen[:, d] .* terms[:, 1];
    }
    #include switching/emission.stan
  }
  target += regimes_log_marginal(log_emission, A, span, span_index);
}
