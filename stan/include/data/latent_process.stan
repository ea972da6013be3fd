array[2] int<lower=0> observed_count;  // transitions with a response for each variable
#include data/random_walks.stan

// The seven paths are Phi by rows, the two unconstrained scales and z.
array[7] int<lower=0, upper=walk_count> path_walk_index;       // the walk of each; 0 if it is constant
int<lower=1> path_length;                                      // N if there is a walk, and otherwise 1
array[node_count] int<lower=0, upper=path_length> path_index;  // of the step into each node; 0 at a start
array[2] real<lower=0> scale_floor;                            // the lower bound of each innovation scale

// A Laplace approximation of parameter_vector. A fixed entry has a row of zeros, and its value as center.
int<lower=7> raw_count;                                        // the number of sampled coordinates
vector[12 + 3 * indicator_count] parameter_center;             // the mode
matrix[12 + 3 * indicator_count, raw_count] parameter_cholesky;  // a factor of the covariance
vector[2] mu_center;                                           // the initial estimate of mu
matrix[2, 2] mu_information_cholesky;  // upper Cholesky factor of the precision of (I - Phi) mu
