// y[t] = mu + Phi (y[t - 1] - mu) + e[t], with any two margins and any copula.
// The copula's strength is link(z[t]), where z follows a random walk, covariates, or both.
functions {
  #include var/functions.stan
  #include walk/functions.stan
  #include margins/mixed/functions.stan
  #include copulas/any.stan
}
data {
  #include var/data.stan
  #include walk/data.stan
  #include margins/data.stan
  #include margins/corner_data.stan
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
  #include margins/corner.stan
  #include walk/transformed.stan
}
model {
  #include walk/paths.stan
  #include var/steady.stan
  #include margins/scores.stan
  #include dependence/drifting/copula.stan
}
