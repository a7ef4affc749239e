// The cherry blossom spline with no intercept, so that the weights carry the mean
data {
  int<lower=0> K;  // columns of bspline(year, knots = knots, degree = 3)
  int<lower=0> N_projected;  // elements of projected
  int<lower=0> N_design;  // elements of design
  real sd_w;
  vector[N_projected] D_projected;  // Q' * D
  matrix[N_projected, N_design] R_projected;  // from the design's QR factors
  real D_residual;  // root mean square
  real degrees_of_freedom;
}
parameters {
  vector[K] w;
  real<lower=0> sigma;
}
model {
  w ~ normal(0, sd_w);
  sigma ~ exponential(1);
  D_projected ~ normal(R_projected * w, sigma);  // D projected on the design: all that it says of the coefficients
  target += degrees_of_freedom * normal_lupdf(D_residual | 0, sigma);  // what the design leaves unexplained
}
