// y[t] = mu + Phi (y[t - 1] - mu) + e[t], with shifted gamma margins and a Gaussian copula.
// The correlation tanh(z) is constant.
functions {
  #include var/functions.stan
  #include margins/gamma/margin.stan
  #include copulas/gaussian.stan
}
data {
  #include var/data.stan
  #include margins/data.stan
  #include margins/corner_data.stan
  #include dependence/constant/data.stan
}
transformed data {
  #include margins/tables.stan
}
parameters {
  #include var/parameters.stan
  #include margins/parameters.stan
  #include dependence/constant/parameters.stan
}
transformed parameters {
  #include var/transformed.stan
  #include margins/transformed.stan
  #include margins/corner.stan
}
model {
  #include var/steady.stan
  #include margins/scores.stan
  #include dependence/constant/gaussian.stan
}
