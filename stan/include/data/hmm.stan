int<lower=2> K;                                    // the number of states
array[K] vector<lower=0>[K] prior_transition;      // Dirichlet concentrations of each row of A
int<lower=1> gap_length_count;                     // the number of distinct gaps between emissions
array[gap_length_count] int<lower=0> gap_lengths;  // their lengths, in steps of the chain
int<lower=1> emission_count;                       // transitions whose density depends on the state
array[emission_count] int<lower=1, upper=gap_length_count> gap_index;  // the gap before each
