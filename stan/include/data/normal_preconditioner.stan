// These center and scale log(sigma - scale_floor). They affect efficiency only.
vector[2] log_scale_center;       // the initial estimates
matrix[2, 2] log_scale_cholesky;  // lower Cholesky factor of their covariance
