// y[t] = mu + Phi (y[t - 1] - mu) + e[t], with shifted gamma margins and a Gaussian copula.
// The correlation is tanh(z[t]), where z follows a random walk, covariates, or both.
functions {
  #include var/functions.stan
  #include walk/functions.stan
  #include margins/gamma/margin.stan
  #include copulas/gaussian.stan
}
data {
  #include var/data.stan
  #include walk/data.stan
  #include margins/data.stan
  #include margins/corner_data.stan
  #include dependence/drifting/data.stan
}
transformed data {
  #include margins/tables.stan
}
parameters {
  #include var/parameters.stan
  #include margins/parameters.stan
  #include dependence/drifting/parameters.stan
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
  #include dependence/drifting/path.stan
  target += gaussian_copula_path(a, b, z);
}
