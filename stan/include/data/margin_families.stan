array[2] int<lower=1> family;     // each variable's code in margins/dispatch.stan
array[2] real direction;          // -1 puts a shifted family's long tail on the left; otherwise +1
real<lower=0> barrier_sharpness;  // of the soft barrier, in the programs that have one
