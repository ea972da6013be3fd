// These center and scale the unconstrained [scale 1, scale 2, shape 1, shape 2]. They affect efficiency
// only. A family without a shape has a row of zeros.
int<lower=2, upper=4> margin_raw_count;           // the two scales, and a shape for each family with one
vector[4] margin_center;                          // the initial estimates
matrix[4, 6 + margin_raw_count] margin_cholesky;  // their weights on mu_raw, phi_raw and margin_raw
