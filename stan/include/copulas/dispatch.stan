// Any copula, by the code of its base family. No function here adds a prior: the programs state those.
//
//   code  family       parameter at z                                the kernel reads each variable as
//   1     Gaussian     rho = tanh(z); folded, tanh(log(1 + 3 exp(z) / 4))     its normal score
//   2     Student t    rho = tanh(z)                                          x and log(1 + x^2)
//   3     Clayton      theta = exp(z)                                         -log(u)
//   4     Gumbel       theta = 1 + exp(z) / 2                                 -log(u)
//   5     Frank        theta = 6 sinh(z); folded, 3 exp(z)                    u and 1 - u
//   6     AMH          theta = tanh(z)                                        u and 1 - u
//   7     FGM          theta = tanh(z)                                        u and 1 - u
//   8     normal mode  theta = tanh(z)                                        sin(mode pi u / 2)^2
//
// stanc copies a function's body at each call, and the time to compile grows with every vector declared.
// So each kernel is called from one place, inside a loop over the branches of a fold.
#include copulas/uniforms.stan
#include copulas/gaussian.stan
#include copulas/student_t.stan
#include copulas/archimedean.stan
#include copulas/fgm.stan
#include copulas/folded.stan

/** The parameter in the form that the family's kernel reads, from exp(z). The default is exp(z) itself. */
vector apply_copula_link(vector exp_z, int base, int fold) {
  vector[rows(exp_z)] parameter = exp_z;
  if (base == 1 && fold) {
    parameter = 1 + 0.75 * exp_z;
  } else if (base == 4) {
    parameter = 0.5 * exp_z;
  } else if (base == 5 && fold) {
    parameter = 3 * exp_z;
  } else if (base == 5) {
    parameter = 3 * (exp_z - inv(exp_z));
  } else if (base == 6 || base == 7 || base == 8) {
    parameter = square(exp_z);
  }
  return parameter;
}

/**
 * The arguments of the base copula, each as the two columns that its kernel reads (by default u and 1 - u):
 * u, and then v, or a fold's f(v) and l(v). A fold's slope f'(v) is column 7. The normal scores are first
 * transposed and reflected. Nothing here depends on z, so the states of an HMM share the result.
 */
matrix prepare_copula_arguments(vector normal_score_1, vector normal_score_2, real nu,
                                array[] real fold_logits, int base, data array[] int modes, int fold,
                                int is_mirrored, data array[] real signs, int is_transposed,
                                data matrix t_table) {
  int count = rows(normal_score_1);
  matrix[count, fold ? 7 : 4] arguments;
  vector[count] p;
  vector[count] q;
  vector[count] left;  // l(v)
  vector[count] left_complement;
  for (i in 1:(fold ? 3 : 2)) {
    int is_folded = fold && i > 1;
    if (i < 3) {
      vector[count] score = normal_score_2;
      if ((i == 1) != is_transposed) {
        score = normal_score_1;
      }
      score = signs[i] * clamp_normal_scores(score);
      if (base == 1 && !is_folded) {
        p = score;
        q = score;
      } else if (base == 2) {
        vector[count] squared_score = square(score) + 1e-100;  // no 0 / 0 below
        q = compute_t_log1p_square(squared_score, nu, t_table);
        p = score .* sqrt(expm1(q) ./ squared_score);
      } else {
        p = 0.5 * erfc((-sqrt(0.5)) * score);
        q = compute_complement(p, score);
      }
      if (is_folded) {
        matrix[count, 2] fold_map = evaluate_fold_map(p, q, fold, fold_logits);
        arguments[:, 7] = fold_map[:, 2];
        left = q - fold_map[:, 1];
        q = fold_map[:, 1];
        left_complement = p + q;
        p = p + left;
      }
    } else {
      p = left;
      q = left_complement;
    }

    // Folding by the mirrored map is folding the base reflected in v.
    int is_swapped = is_folded && is_mirrored;
    if (base == 3 || base == 4) {  // -log(p), and accurate where p rounds to 1
      if (is_swapped) {
        q = log1p(p ./ q);
      } else {
        p = log1p(q ./ p);
      }
    } else if (base == 8 || (base == 1 && is_folded)) {
      vector[count] is_upper_half = floor(p + 0.5);  // has no gradient; `round` would lose the layout
      vector[count] smaller_tail = is_upper_half .* q + (1 - is_upper_half) .* p;
      if (base == 1) {
        p = (1 - 2 * is_upper_half) .* inv_Phi(smaller_tail);
        q = -p;
      } else {
        vector[count] odds = compute_normal_mode_odds(smaller_tail, is_upper_half, modes[i]);
        p = inv(1 + inv(odds));
        q = inv(1 + odds);
      }
    }
    arguments[:, 2 * i - 1 + is_swapped] = p;
    arguments[:, 2 * i - is_swapped] = q;
  }
  return arguments;
}

/** The log density of each row of prepare_copula_arguments, under its own z. */
vector compute_copula_log_density(matrix arguments, vector z, real nu, int base, int fold) {
  int count = rows(arguments);
  vector[count] x = arguments[:, 1];
  vector[count] x_auxiliary = arguments[:, 2];
  vector[count] exp_z = exp(z);
  vector[count] parameter = apply_copula_link(exp_z, base, fold);
  vector[count] log_density;
  for (i in 2:(fold ? 3 : 2)) {
    vector[count] y = arguments[:, 2 * i - 1];
    vector[count] y_auxiliary = arguments[:, 2 * i];
    vector[count] branch;
    if (base == 1) {
      branch = compute_gaussian_kernel(x, y, parameter);
    } else if (base == 2) {
      branch = compute_t_kernel(x, x_auxiliary, y, y_auxiliary, parameter, nu);
    } else if (base == 3) {
      branch = compute_clayton_kernel(x, y, parameter);
    } else if (base == 4) {
      branch = compute_gumbel_kernel(x, y, parameter);
    } else if (base == 5) {
      branch = compute_frank_kernel(x, y, y_auxiliary, parameter);
    } else if (base == 6) {
      branch = compute_amh_kernel(x, x_auxiliary, y, y_auxiliary, parameter);
    } else if (base == 7 || base == 8) {
      branch = compute_fgm_kernel(x, x_auxiliary, y, y_auxiliary, parameter);
    } else {
      reject("unknown copula family code: ", base);
    }
    if (i == 2) {
      log_density = branch;
    } else {
      vector[count] fold_slope = arguments[:, 7];
      log_density = compute_log_mixture(fold_slope, log_density, branch);
    }
  }
  return log_density;
}
