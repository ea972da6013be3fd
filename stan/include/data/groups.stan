// A group is a person at one value of the predictors. Its effects are two means, four VAR coefficients by
// rows, two unconstrained scales, z, and two trend slopes if has_trends.
int<lower=1> group_count;                                        // the number of groups
int<lower=0, upper=1> has_trends;                                // whether each group has its own slopes
int<lower=9, upper=11> effect_count;                             // 9 + 2 * has_trends
array[set_count] int<lower=1, upper=group_count> set_group;      // the group of each parameter set
array[set_count] int<lower=1, upper=N> set_time;                 // its time in the random walks
array[effect_count] int<lower=0, upper=walk_count> effect_walk_index;  // the walk of each effect; 0 if none
array[2] real<lower=0> scale_floor;                              // the lower bound of each scale

// The population parameters: the effects, two unconstrained shapes, the mean covariates' effects, the
// thresholds' spacing and the predictors' effects.
int<lower=11> population_count;       // the number of them
int<lower=0> predictor_effect_count;  // the number of the predictors' effects
vector<lower=0>[predictor_effect_count] prior_predictor_effect_sd;  // of the normal prior on each

// The map from those to each effect of each group, in compressed sparse rows.
int<lower=1> effect_map_nonzero_count;                                                  // nonzero entries
vector[effect_map_nonzero_count] effect_map_values;                                     // their values
array[effect_map_nonzero_count] int<lower=1, upper=population_count> effect_map_columns;  // their columns
array[effect_count * group_count + 1] int<lower=1> effect_map_row_starts;                          // each row's first

// The SD of each random effect between people, then within people if any has several groups.
int<lower=0, upper=effect_count> random_effect_count;               // the effects that vary
int<lower=0> effect_sd_count;                            // the number of SDs
vector<lower=0>[effect_sd_count] prior_effect_sd_scale;  // of the half-t prior on each

// A person's deviations, in a basis where their prior is independent: the first has the variance
// groups * between^2 + within^2, and the others within^2.
int<lower=0> deviation_count;                                                       // over all people
array[deviation_count] int<lower=1, upper=random_effect_count> deviation_effect_index;  // the effect of each
vector<lower=0>[deviation_count] between_weight;                                    // its factor of between^2

// The rotation from the deviations back to the groups, in compressed sparse rows.
int<lower=0> rotation_nonzero_count;                                                // nonzero entries
vector[rotation_nonzero_count] rotation_values;                                     // their values
array[rotation_nonzero_count] int<lower=1, upper=deviation_count> rotation_columns;  // their columns
array[effect_count * group_count + 1] int<lower=1> rotation_row_starts;                        // each row's first
