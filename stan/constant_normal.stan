// y[t] = mu + Phi (y[t - 1] - mu) + e[t], with normal margins and a Gaussian copula.
// The correlation tanh(z) is constant.
//
// The log density is a quadratic form in the rows, so they arrive compressed to their triangular
// factor, with their counts, and a gradient costs the same for a series of any length.
functions {
  #include var/functions.stan
  #include copulas/gaussian.stan
}
data {
  #include var/data.stan
  #include margins/normal/data.stan
  #include dependence/constant/data.stan
}
parameters {
  #include var/parameters.stan
  #include margins/normal/parameters.stan
  #include dependence/constant/parameters.stan
}
transformed parameters {
  #include var/transformed.stan
  #include margins/normal/transformed.stan
}
model {
  #include var/steady.stan
  #include margins/normal/scores.stan
  #include dependence/constant/gaussian.stan
}
