// The tables of functions/interpolation.stan. Each arrives as a product of two low-rank factors.
int<lower=0> table_count;                                     // one for each non-normal family in use
int<lower=0> table_rank;                                      // the inner dimension of the factors
array[table_count] int<lower=2> tabulated_family;             // each table's family code
array[table_count] vector[64] point_knots;                    // the knots of the point's axis
array[table_count] vector[32] shape_knots;                    // the knots of the shape's axis
array[table_count] matrix[8 * 64, table_rank] point_factors;  // the left factor of the coefficients
array[table_count] matrix[table_rank, 8 * 32] shape_factors;  // the right factor
