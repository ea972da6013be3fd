// The family is built in this order: base, mirror, fold, reflections, transposition.
int<lower=1> copula_base;                // the code in copulas/dispatch.stan
array[2] int<lower=1> copula_modes;      // of the normal mode copula
int<lower=0, upper=3> copula_fold;       // the map f1, f2 or f3; 0 if the copula is not folded
int<lower=0, upper=1> copula_mirror;     // whether that map is mirrored
array[2] real copula_signs;              // -1 reflects a variable
int<lower=0, upper=1> copula_transpose;  // whether the variables are swapped
real<lower=0> copula_fixed_nu;           // read only by a t copula whose nu is not estimated
array[2] int<lower=1> t_table_size;      // the dimensions of t_table
matrix[t_table_size[1], t_table_size[2]] t_table;  // the coefficients of copulas/student_t.stan

// The constant shape parameters: log(nu - 2) of a t copula, or those of a fold's map.
int<lower=0, upper=2> copula_shape_count;                // the number that are estimated
vector[copula_shape_count] copula_shape_center;          // their initial estimates; affect efficiency only
vector<lower=0>[copula_shape_count] copula_shape_scale;  // their standard errors; affect efficiency only
