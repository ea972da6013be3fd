// stanc keeps the struct-of-arrays (SoA) layout, which is several times faster, only for an expression
// that holds a vector parameter or a rep_vector of a parameter. A vector that loses the layout takes
// along every vector computed from it or with it; scalars break that chain.

/** Zeros in the SoA layout; `parameter` is any finite scalar that depends on a parameter. */
vector make_soa_zeros(real parameter, int length) {
  return rep_vector(0 * parameter, length);
}

/** Scalars as a vector in the SoA layout; the last one must depend on a parameter. */
vector to_soa_vector(array[] real scalars) {
  return make_soa_zeros(scalars[size(scalars)], size(scalars)) + to_vector(scalars);
}
