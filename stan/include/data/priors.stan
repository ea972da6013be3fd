real<lower=0> prior_mu_sd;       // of the normal prior on each process mean
real<lower=0> prior_phi_sd;      // of the normal prior on each VAR coefficient
real<lower=0> prior_sigma_mean;  // of the exponential prior on an innovation scale
real<lower=0> prior_z_sd;        // of the normal prior on z, the unconstrained copula parameter
