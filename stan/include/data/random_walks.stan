// All of a program's random walks run over the same transitions and share one basis.
int<lower=1> N;               // transitions that observe at least one variable
vector<lower=0>[N] elapsed;   // grid steps since the previous one
array[observed_count[1]] int<lower=1, upper=N> transition_index_1;  // of each row of variable 1
array[observed_count[2]] int<lower=1, upper=N> transition_index_2;  // of each row of variable 2

int<lower=0> walk_count;                         // the number of walks
vector<lower=0>[walk_count] walk_sd_floor;       // the lower bound of each step SD
vector<lower=0>[walk_count] prior_walk_sd_mean;  // of the exponential prior on each step SD
vector<lower=0>[walk_count] walk_information;    // from one transition; affects efficiency only

// Second differences of the Brownian-bridge basis paths, in compressed sparse rows.
int<lower=0> basis_nonzero_count;                                // the number of nonzero entries
vector[basis_nonzero_count] basis_values;                        // their values
array[basis_nonzero_count] int<lower=1, upper=N> basis_columns;  // their basis paths
array[N + 1] int<lower=1> basis_row_starts;                      // the first entry of each transition

// Basis paths with about the same centered sum of squares form a group. These affect efficiency only.
int<lower=1> basis_group_count;                              // the number of groups
array[N] int<lower=1, upper=basis_group_count> basis_group;  // the group of each path
vector<lower=0>[basis_group_count] basis_group_size;         // the number of paths in each group
vector<lower=0>[basis_group_count] basis_group_squares;      // their average sum of squares
