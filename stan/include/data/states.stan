// The hidden Markov chain of the state-space programs. With K = 1 nothing switches.
int<lower=1> K;                                                      // the number of states
array[K] vector<lower=0>[K] prior_transition;                        // Dirichlet concentrations of each row of A
int<lower=1> gap_length_count;                                       // the number of distinct gaps between scored nodes
array[gap_length_count] int<lower=0> gap_lengths;                    // their lengths, in steps of the chain
array[scored_count] int<lower=1, upper=gap_length_count> gap_index;  // the gap before each node
int<lower=0, upper=1> has_ordered_states;                            // whether z increases with the state

// Each state indexes into lists of the distinct parameters, so the states share what does not switch.
int<lower=2> mu_count;                                             // the number of distinct means
int<lower=0> phi_count;                                            // the number of distinct VAR coefficients
int<lower=2> margin_count;                                         // the number of distinct margins
array[K, D] int<lower=1, upper=mu_count> mu_index;                 // each state's means
array[K, D, D * P] int<lower=1> phi_index;                         // each state's coefficients, by response
array[phi_count] real<lower=0> prior_phi_sds;                      // of the normal prior on each coefficient
array[K, D] int<lower=1, upper=margin_count> margin_index;         // each state's margins
array[margin_count] int<lower=1, upper=D> margin_variable;         // the variable of each margin
array[margin_count] real<lower=0> scale_floor;                     // the lower bound of each margin's scale
array[D] int<lower=0, upper=walk_count> mu_walk_index;             // the walk of each mean; 0 if none
array[D, D * P] int<lower=0, upper=walk_count> phi_walk_index;     // the walk of each coefficient; 0 if none
array[D] int<lower=0, upper=walk_count> scale_walk_index;          // the walk of each log scale; 0 if none
array[pair_count] int<lower=0, upper=walk_count> pair_walk_index;  // the walk of each z; 0 if none

// The vector of constant parameters. Its blocks are the means, the coefficients, the unconstrained scales
// and shapes, z by pair, the mean effects by variable, the thresholds' spacing and the copula's shape.
int<lower=1> parameter_count;               // its length
array[8] int<lower=1> block_start;          // the first position of each block
array[D] int<lower=1> mu_position;          // of the first state's means
array[D, D * P] int<lower=1> phi_position;  // of its coefficients

// A Laplace approximation of that vector, which affects efficiency only.
int<lower=1> raw_count;                                 // the number of sampled coordinates
vector[parameter_count] parameter_center;               // the mode
matrix[parameter_count, raw_count] parameter_cholesky;  // a factor of the covariance
vector<lower=0>[D] mu_precision_floor;                  // a mean's relative precision at a unit root
matrix<lower=0>[D, D] mu_precision_weights;             // its slope in each square of I - Phi
