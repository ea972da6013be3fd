// Each equation's arguments of margins/polytope.stan. They affect efficiency only.
int<lower=3> face_count;                                  // the nearest faces of the support's polytope
array[2] real<lower=0> polytope_sharpness;                // as in support_bound.stan; 0 skips the transform
array[2, face_count, 4] real polytope_input_map;          // from [point, 1] to Newton's initial values
array[2, 3, face_count] real polytope_basis;              // orthonormal directions of change of the distances
array[2, 3, 3, face_count] real polytope_basis_products;  // elementwise, of each pair of those directions
array[2, face_count] real<lower=0> polytope_center;       // the distances at a displacement of zero
array[2, face_count] real<lower=0> polytope_unit;         // the unit of each distance
array[2, 2, 4] real polytope_output_map;                  // from [displacement, 1] to the row of Phi
