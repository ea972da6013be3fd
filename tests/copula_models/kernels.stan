// The weighted sum of a copula's log densities, with every argument a parameter so that it has a gradient.
functions {
  #include copulas/dispatch.stan
}
data {
  #include data/copula.stan
  int pair_count;  // the number of points
}
parameters {
  vector[pair_count] normal_score_1;
  vector[pair_count] normal_score_2;
  vector[pair_count] z;
  vector[copula_shape_count] unconstrained_copula_shape;
  vector[pair_count] weights;  // the gradient in these is each row's log density
}
model {
  real nu = copula_fixed_nu;
  array[2] real fold_logits = {0, 0};
  if (copula_fold) {
    fold_logits = compute_fold_logits(unconstrained_copula_shape);
  } else if (copula_shape_count) {
    nu = 2 + exp(unconstrained_copula_shape[1]);
  }
  matrix[pair_count, copula_fold ? 7 : 4] arguments
      = prepare_copula_arguments(normal_score_1, normal_score_2, nu, fold_logits, copula_base, copula_modes,
                                 copula_fold, copula_mirror, copula_signs, copula_transpose, t_table);
  vector[pair_count] log_density = compute_copula_log_density(arguments, z, nu, copula_base, copula_fold);
  target += dot_product(weights, log_density);
}
