// y[t] = mu + Phi[t] (y[t - 1] - mu) + e[t], with any two margins and any copula.
// The copula's strength is link(z[t]), where z follows a random walk, covariates, or both.
// Some of the coefficients follow random walks; the scales are constant.
functions {
  #include var/functions.stan
  #include var/drifting_functions.stan
  #include walk/functions.stan
  #include margins/mixed/functions.stan
  #include copulas/any.stan
}
data {
  #include var/data.stan
  #include walk/data.stan
  #include var/drifting_data.stan
  #include margins/data.stan
  #include dependence/drifting/data.stan
  #include copulas/data.stan
}
transformed data {
  #include margins/tables.stan
}
parameters {
  #include var/parameters.stan
  #include margins/parameters.stan
  #include dependence/drifting/parameters.stan
  #include copulas/parameters.stan
  #include walk/parameters.stan
}
transformed parameters {
  #include var/transformed.stan
  #include margins/transformed.stan
  #include walk/transformed.stan
}
model {
  #include walk/paths.stan
  #include var/drifting.stan
  #include margins/scores.stan
  #include dependence/drifting/copula.stan
}
