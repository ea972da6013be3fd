// Initial estimates, which center and scale the sampled coordinates. They affect efficiency only.
vector[2] mu_center;                   // the estimate of mu
matrix[2, 2] mu_information_cholesky;  // upper Cholesky factor of the precision of (I - Phi) mu
vector[4] phi_center;                  // the estimate of Phi, by rows
matrix[4, 4] phi_cholesky;             // lower Cholesky factor of its covariance
