// The nodes of functions/filter.stan, layer after layer.
int<lower=1> node_count;                     // the number of nodes
int<lower=1> layer_count;                    // the length of the longest chain
array[layer_count] int<lower=1> layer_size;  // the nodes in each layer

// A parameter set is a time, a group of a panel, both or neither. Each has a single step.
int<lower=1> set_count;                          // the number of parameter sets
int<lower=0> stage_count;                        // the stages in which longer steps are composed
array[stage_count] int<lower=1> stage_size;      // the steps that each stage adds
array[sum(stage_size)] int<lower=1> first_step;   // the earlier part of each of those
array[sum(stage_size)] int<lower=1> second_step;  // its later part
array[node_count] int<lower=1> node_step;        // the step that leads to each node

int<lower=1> item_count;                                       // the observed columns
array[item_count] int<lower=1, upper=item_count> item_order;   // in which they update the state
array[item_count] int<lower=1> item_variable;                  // the latent variable of each
array[item_count] int<lower=0, upper=1> has_exact_values;      // whether any response to it is exact
array[item_count] int<lower=0, upper=1> has_intervals;         // whether any is an interval
matrix<lower=0, upper=1>[node_count, item_count] is_exact;     // for each response
matrix<lower=0>[node_count, item_count] exact_count;           // the exact responses that it stands for
array[item_count, node_count] int<lower=1> interval_index;     // its interval; 1 if it has none

int<lower=1> scored_count;                                       // the nodes in the likelihood
array[scored_count] int<lower=1, upper=node_count> scored_node;  // those nodes, in time order
