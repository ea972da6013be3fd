// Independent normals, and outputs whose entries spell out their own indices.
data {
  int<lower=1> D;
  vector[D] centre;
  int pick;  // an index into x, which may be out of range
}
parameters {
  vector[D] x;
  real<lower=0> scale;
}
model {
  target += normal_lpdf(x | centre, 1) + exponential_lpdf(scale | 2) + 0 * x[pick];
}
generated quantities {
  array[2] matrix[3, 4] grid;
  for (i in 1:2) {
    for (j in 1:3) {
      for (k in 1:4) {
        grid[i, j, k] = 100 * i + 10 * j + k;
      }
    }
  }
  vector[3] odd = [not_a_number(), positive_infinity(), negative_infinity()]';
  complex z = to_complex(1, 2);
}
