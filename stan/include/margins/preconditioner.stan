/**
 * Both variables' unconstrained scales, or both unconstrained shapes. `cholesky` holds their two rows of
 * a Cholesky factor that also covers the mean, with which they are correlated. The map is linear, so its
 * Jacobian is constant.
 */
array[] real transform_margin_coordinates(vector mu_raw, vector phi_raw, vector margin_raw,
                                          data vector center, data matrix cholesky) {
  return to_array_1d(center + cholesky * append_row(append_row(mu_raw, phi_raw), margin_raw));
}
