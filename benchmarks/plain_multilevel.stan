// The default multilevel model with normal margins, written the obvious way: non-centered effects, and
// scalar density calls for each transition. It is a baseline for speed.
data {
  int N;                       // people
  int n;                       // transitions
  array[n] int person;         // of each transition
  array[n] vector[2] outcome;  // y[t]
  array[n] vector[2] lag;      // y[t - 1]
}
parameters {
  vector[2] mu;
  vector[4] phi_bar;
  vector<lower=0.01>[2] sigma;
  real z_rho;
  vector<lower=0>[9] tau;
  array[N] vector[9] deviation;
}
transformed parameters {
  array[N] vector[9] effects;
  for (i in 1:N) {
    effects[i] = tau .* deviation[i];
    effects[i, 1:2] += mu;
    effects[i, 3:6] += phi_bar;
    effects[i, 7:8] = 0.01 + (sigma - 0.01) .* exp(effects[i, 7:8]);
    effects[i, 9] = tanh(z_rho + effects[i, 9]);
  }
}
model {
  for (t in 1:n) {
    vector[9] p = effects[person[t]];
    real e1 = outcome[t, 1] - p[1] - p[3] * (lag[t, 1] - p[1]) - p[4] * (lag[t, 2] - p[2]);
    real e2 = outcome[t, 2] - p[2] - p[5] * (lag[t, 1] - p[1]) - p[6] * (lag[t, 2] - p[2]);
    real a = e1 / p[7];
    real b = e2 / p[8];
    target += normal_lpdf(e1 | 0, p[7]) + normal_lpdf(e2 | 0, p[8]);
    target += 0.5 * (square(b) - square(b - p[9] * a) / (1 - square(p[9])) - log1m(square(p[9])));
  }
  mu ~ normal(0, 2);
  phi_bar ~ normal(0, 0.5);
  sigma ~ exponential(1);
  z_rho ~ std_normal();
  tau ~ student_t(3, 0, [1, 1, 0.2, 0.2, 0.2, 0.2, 0.5, 0.5, 0.5]');
  for (i in 1:N) {
    deviation[i] ~ std_normal();
  }
}
