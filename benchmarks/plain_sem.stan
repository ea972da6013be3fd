// The SEM with normal margins as one would first write it: every innovation is a parameter, and each
// density is a scalar call in a loop. For complete rows it has the posterior of sem_normal.stan.
data {
  int<lower=2> T;                   // rows
  int<lower=1> J;                   // indicators of each variable
  array[T, 2, J] real y;            // the responses
  int<lower=0, upper=1> estimate;   // whether to estimate the loadings, the error SDs and the intercepts
  array[2, J] real fixed_loadings;  // read only if they are not estimated
  array[2, J] real fixed_sigma_e;   // likewise
}
parameters {
  vector[2] mu;
  matrix[2, 2] Phi;
  vector<lower=0.01>[2] sigma;
  real z;
  array[2 * estimate, J - 1] real loadings;
  array[2 * estimate, J - 1] real offsets;
  array[2 * estimate, J] real<lower=0.01> sigma_e;
  array[T] vector[2] zeta;
}
model {
  real rho = tanh(z);
  vector[2] x = mu + zeta[1];
  mu ~ normal(0, 2);
  to_vector(Phi) ~ normal(0, 0.5);
  sigma ~ exponential(1);
  z ~ std_normal();
  to_array_1d(loadings) ~ normal(0, 2);
  to_array_1d(offsets) ~ normal(0, 2);
  to_vector(to_array_1d(sigma_e)) - 0.01 ~ lognormal(log(0.5), 1);
  zeta[1] ~ std_normal();
  for (t in 1:T) {
    if (t > 1) {
      real a = zeta[t, 1] / sigma[1];
      real b = zeta[t, 2] / sigma[2];
      target += normal_lpdf(zeta[t, 1] | 0, sigma[1]) + normal_lpdf(zeta[t, 2] | 0, sigma[2]);
      target += -0.5 * log1m(square(rho))
                - (square(rho) * (square(a) + square(b)) - 2 * rho * a * b) / (2 * (1 - square(rho)));
      x = mu + Phi * (x - mu) + zeta[t];
    }
    for (d in 1:2) {
      for (j in 1:J) {
        if (!estimate) {
          y[t, d, j] ~ normal(fixed_loadings[d, j] * x[d], fixed_sigma_e[d, j]);
        } else if (j == 1) {
          y[t, d, j] ~ normal(x[d], sigma_e[d, j]);
        } else {
          y[t, d, j] ~ normal(offsets[d, j - 1] + loadings[d, j - 1] * x[d], sigma_e[d, j]);
        }
      }
    }
  }
}
