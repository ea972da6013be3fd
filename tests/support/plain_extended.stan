// Every single-series model with the Gaussian copula, written the obvious way: one scalar density
// call per observation, walks built from their increments, and the forward pass on the log scale.
// It is an independent statement of the posterior and a baseline for speed.
functions {
  /** Log density and normal score of one innovation. `sharpness` is 0 for a hard bound. */
  vector evaluate_margin(real e, int family, real direction, real scale, real shape, real sharpness) {
    vector[2] result;  // filled by element: a rejection inside a vector literal aborts the process
    if (family == 1) {
      result[1] = normal_lpdf(e | 0, scale);
      result[2] = e / scale;
    } else if (family <= 3) {
      real v = scale + direction * e;
      real x = sharpness > 0 ? log1p_exp(sharpness * v) / sharpness : v;
      real log_slope = sharpness > 0 ? log_inv_logit(sharpness * v) : 0;
      if (family == 2) {
        result[1] = exponential_lpdf(x | 1 / scale) + log_slope;
        result[2] = direction * inv_Phi(exponential_cdf(x | 1 / scale));
      } else {
        result[1] = gamma_lpdf(x | shape, shape / scale) + log_slope;
        result[2] = direction * inv_Phi(gamma_cdf(x | shape, shape / scale));
      }
    } else if (family == 4) {
      real location = -scale * shape * sqrt(2 / pi());
      real slant = shape / sqrt(1 - square(shape));
      result[1] = skew_normal_lpdf(e | location, scale, slant);
      result[2] = inv_Phi(skew_normal_cdf(e | location, scale, slant));
    } else {
      result[1] = student_t_lpdf(e | shape, 0, scale);
      result[2] = inv_Phi(student_t_cdf(e | shape, 0, scale));
    }
    return result;
  }

  real compute_log_copula(real a, real b, real r) {
    return 0.5 * (square(b) - square(b - r * a) / (1 - square(r)) - log1m(square(r)));
  }
}
data {
  int n;                        // transitions
  int K;                        // states
  int p;                        // covariates of the mean
  int q;                        // covariates of the dependence
  array[n] vector[2] outcome;   // y[t]; 0 where missing
  array[n] vector[2] lag;       // y[t - 1]
  array[n, 2] int is_observed;  // whether each outcome is observed
  array[n] int elapsed;         // grid steps since the previous transition
  array[n] vector[p] x;         // covariates of the mean at t
  array[n] vector[p] lagged_x;  // and at t - 1
  array[n] vector[q] w;         // covariates of the dependence

  array[K, 2] int mu_index;             // each state's means
  array[K, 2, 2] int phi_index;         // each state's coefficients
  array[K, 2] int margin_index;         // each state's margins
  int margin_count;                     // distinct margins
  array[margin_count] int family;       // normal, exponential, gamma, skew-normal, Student t
  vector[margin_count] direction;       // +1 puts the long tail on the right
  vector[margin_count] scale_floor;     // the lower bound of each scale
  int shape_count;                      // margins that have a shape
  array[margin_count] int shape_index;  // 0 for a family without a shape
  real sharpness;                       // of the soft barrier; 0 for a hard bound

  int walk_count;                    // random walks
  array[7] int walk_index;           // of phi11, phi12, phi21, phi22, both scales and z; 0 if constant
  vector[walk_count] walk_sd_floor;  // the lower bound of each step SD
  vector[walk_count] walk_sd_mean;   // the mean of its exponential prior
  int z_walk_is_anchored;            // whether the walk of z is zero at the first transition
  real likelihood_weight;            // 0 leaves the prior alone
}
parameters {
  vector[max(to_array_1d(mu_index))] mu;
  vector[max(to_array_1d(phi_index))] phi;
  matrix[2, p] effects;
  vector<lower=scale_floor>[margin_count] scale;  // for a shifted family, its mean
  vector[shape_count] shape;
  vector[K] z;
  vector[q] beta;
  vector<lower=walk_sd_floor>[walk_count] walk_sd;
  array[walk_count] vector[n] steps;
  array[K > 1 ? K : 0] simplex[K] A;
}
model {
  array[7] vector[n] walk = rep_array(zeros_vector(n), 7);
  matrix[K, K] transition_matrix = identity_matrix(K);
  vector[K] log_state = rep_vector(-log(K), K);
  for (i in 1:7) {
    if (walk_index[i]) {
      walk[i] = walk_sd[walk_index[i]] * cumulative_sum(sqrt(to_vector(elapsed)) .* steps[walk_index[i]]);
    }
  }
  if (z_walk_is_anchored) {
    walk[7] = walk[7] - rep_vector(sum(walk[7, 1:1]), n);
  }
  for (k in 1:size(A)) {
    transition_matrix[k] = A[k]';
    A[k] ~ dirichlet(1 + 9 * one_hot_vector(K, k));
  }
  for (t in 1:n) {
    for (i in 1:(K > 1) * (elapsed[t] - (t == 1))) {
      log_state = log(transition_matrix' * exp(log_state));
    }
    for (k in 1:K) {
      vector[2] level = mu[mu_index[k]];
      vector[2] lagged_level = level;
      vector[2] score;
      if (p) {
        level += effects * x[t];
        lagged_level += effects * lagged_x[t];
      }
      for (d in 1:2) {
        if (is_observed[t, d]) {
          int j = margin_index[k, d];
          real e = outcome[t, d] - level[d];
          for (i in 1:2) {
            e -= (phi[phi_index[k, d, i]] + walk[2 * (d - 1) + i, t]) * (lag[t, i] - lagged_level[i]);
          }
          real scale_t = scale_floor[j] + (scale[j] - scale_floor[j]) * exp(walk[4 + d, t]);
          real shape_j = shape_index[j] ? shape[shape_index[j]] : 0;
          vector[2] density_and_score = evaluate_margin(e, family[j], direction[j], scale_t, shape_j,
                                                        sharpness);
          log_state[k] += density_and_score[1];
          score[d] = density_and_score[2];
        }
      }
      if (is_observed[t, 1] && is_observed[t, 2]) {
        real shift = q ? dot_product(w[t], beta) : 0;
        log_state[k] += compute_log_copula(score[1], score[2], tanh(z[k] + shift + walk[7, t]));
      }
    }
    real log_likelihood = log_sum_exp(log_state);
    log_state -= log_likelihood;
    target += likelihood_weight * log_likelihood;
  }

  mu ~ normal(0, 2);
  phi ~ normal(0, 0.5);
  to_vector(effects) ~ std_normal();
  for (j in 1:margin_count) {
    if (family[j] == 1 || family[j] == 5) {
      scale[j] ~ exponential(1);
    } else if (family[j] == 4) {
      scale[j] ~ std_normal();
    } else {
      scale[j] ~ lognormal(0, 0.5);
    }
    if (family[j] == 3) {
      shape[shape_index[j]] ~ lognormal(0, 0.5);
    } else if (family[j] == 4) {
      shape[shape_index[j]] ~ normal(0, 0.5);
    } else if (family[j] == 5) {
      target += gamma_lpdf(shape[shape_index[j]] - 2 | 2, 0.1);
    }
  }
  z ~ std_normal();
  beta ~ std_normal();
  walk_sd ~ exponential(inv(walk_sd_mean));
  for (i in 1:walk_count) {
    steps[i] ~ std_normal();
  }
}
