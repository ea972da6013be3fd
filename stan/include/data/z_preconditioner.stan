// These center and scale z, the unconstrained copula parameter. They affect efficiency only.
real z_center;          // the initial estimate of z
real<lower=0> z_scale;  // its approximate posterior SD
