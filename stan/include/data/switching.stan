// Each state indexes into lists of the distinct parameters, so the states share what does not switch.
int<lower=2> mu_count;                                        // the number of distinct means
int<lower=4> phi_count;                                       // the number of distinct VAR coefficients
int<lower=2> margin_count;                                    // the number of distinct margins
array[K, 2] int<lower=1, upper=mu_count> mu_index;            // each state's means
array[K, 2, 2] int<lower=1, upper=phi_count> phi_index;       // each state's Phi
array[K, 2] int<lower=1, upper=margin_count> margin_index;    // each state's margins
array[margin_count] int<lower=1, upper=2> margin_variable;    // the variable of each margin
array[margin_count] real<lower=0> scale_floor;                // the lower bound of each margin's scale
array[2] int<lower=0, upper=walk_count> scale_walk_index;     // the walk of each log scale; 0 if none
int<lower=0, upper=1> has_ordered_states;  // whether z increases with the state, as when families differ

// These center and scale the sampled coordinates. They affect efficiency only.
vector[mu_count] mu_distinct_center;              // the initial estimates of the means
vector[phi_count] phi_distinct_center;            // those of the coefficients
vector[margin_count] unconstrained_scale_center;  // those of the unconstrained scales
real<lower=0> preconditioner_scale;               // the approximate posterior SD of all three
