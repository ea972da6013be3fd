// Normal scores from interpolation tables. Stan's own gamma, t and skew-normal CDFs have slow gradients
// in the shape, or fail in a tail; a polynomial has neither fault. The package fills the tables from
// exact values, to about 1e-9. Needs memory_layout.stan.
//
// A table splits the point's axis into 64 intervals and the shape's into 32; the function is constant on
// the outer ones. Its first two columns hold the knots of each axis. Then comes a block of 8 columns for
// each interval p of the shape, in which entry [8 (i - 1) + j, k] multiplies
// (point - knot i)^(j - 1) (shape - knot p)^(k - 1). The tables stand side by side in one matrix, in the
// order of the family codes, as indexing an array of matrices would copy one.

/** The number of columns before the table of `family`. Family 1, the normal, has no table. */
int get_table_offset(int family) {
  return (2 + 8 * 32) * (family - 2);
}

/** The number of columns that hold the tables of all of `families`. */
int count_table_columns(array[] int families) {
  return get_table_offset(max(append_array({1}, families)) + 1);
}

/** The matrix of all tables, from their knots and the low-rank factors of their coefficients. */
matrix build_tables(array[] int families, array[] vector point_knots, array[] vector shape_knots,
                    array[] matrix point_factors, array[] matrix shape_factors) {
  int column_count = count_table_columns(families);
  matrix[8 * 64, column_count] tables;
  for (i in 1:size(families)) {
    int start = get_table_offset(families[i]);
    tables[1:64, start + 1] = point_knots[i];
    tables[1:32, start + 2] = shape_knots[i];
    tables[:, (start + 3):(start + 2 + 8 * 32)] = point_factors[i] * shape_factors[i];
  }
  return tables;
}

/** The interval that holds each x, by bisection among 2^k knots. */
array[] int find_interval(array[] real x, data array[] real knots) {
  array[size(x)] int intervals;
  for (t in 1:size(x)) {
    int index = 1;
    int stride = size(knots) %/% 2;
    while (stride) {
      index += x[t] >= knots[index + stride] ? stride : 0;
      stride = stride %/% 2;
    }
    intervals[t] = index;
  }
  return intervals;
}

/** The same for one x. The overload also stops stanc from inlining the loops, which shortens the build. */
int find_interval(real x, data array[] real knots) {
  return find_interval({x}, knots)[1];
}

/**
 * Column 2 is the tabulated function of `family` at each x, and column 1 its slope in x if `needs_slope`.
 * The loop reads x[t] as sum(x[t:t]), as a single index would lose the struct-of-arrays layout.
 */
matrix interpolate_table(vector x, real table_shape, int family, data matrix tables, int needs_slope) {
  int count = rows(x);
  int start = get_table_offset(family);
  int shape_interval = find_interval(table_shape, to_array_1d(tables[1:32, start + 2]));
  int first_column = start + 8 * shape_interval - 5;
  array[8] real powers;
  array[count] real points;
  powers[1] = 1;
  powers[2] = table_shape - tables[shape_interval, start + 2];
  for (k in 3:8) {
    powers[k] = powers[k - 1] * powers[2];
  }
  for (t in 1:count) {
    points[t] = sum(x[t:t]);
  }
  array[count] int intervals = find_interval(points, to_array_1d(tables[1:64, start + 1]));
  vector[count] distance = x - tables[intervals, start + 1];

  // Only the intervals in use get their coefficients at this shape; then Horner's rule.
  int first_row = 8 * min(intervals) - 7;
  int last_row = 8 * max(intervals);
  vector[8] weights = to_soa_vector(powers);
  vector[last_row - first_row + 1] coefficients
      = tables[first_row:last_row, first_column:(first_column + 7)] * weights;
  array[count] int coefficient_index;
  for (t in 1:count) {
    coefficient_index[t] = 8 * intervals[t] - 6 - first_row;
  }
  vector[count] value = tail(coefficients, last_row - first_row - 6)[coefficient_index];
  vector[count] slope = value;
  for (k in 1:7) {
    if (needs_slope && k > 1) {
      slope = fma(slope, distance, value);
    }
    value = fma(value, distance, tail(coefficients, last_row - first_row - 6 + k)[coefficient_index]);
  }
  matrix[count, 2] result;
  result[:, 1] = slope;
  result[:, 2] = value;
  return result;
}
