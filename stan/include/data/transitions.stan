// Variable d has one design row [y[t, d], y[t - 1, 1], y[t - 1, 2], 1, x[t], x[t - 1]] for each transition
// that observes it. The transitions that observe both variables come first, in time order.
int<lower=0> mean_covariate_count;              // the length of x[t]
int<lower=1> pair_count;                        // transitions that observe both variables
array[2] int<lower=pair_count> observed_count;  // transitions that observe each variable
matrix[observed_count[1], 4 + 2 * mean_covariate_count] design_1;  // the rows of variable 1
matrix[observed_count[2], 4 + 2 * mean_covariate_count] design_2;  // the rows of variable 2
