// Greenness of boreal forest by wetness, with a tensor-product spline over the map
data {
  int<lower=0> K;  // columns of tensor(x_bs, y_bs)
  int<lower=0> N_projected;  // elements of projected
  int<lower=0> N_design;  // elements of design
  vector[N_projected] NDVI_s_projected;  // Q' * NDVI_s
  matrix[N_projected, N_design] R_projected;  // from the design's QR factors
  real NDVI_s_residual;  // root mean square
  real degrees_of_freedom;
}
parameters {
  real a;
  real b;
  vector[K] w_xy;
  real<lower=0> sigma;
}
model {
  a ~ normal(0, 1);
  b ~ normal(0, 2);
  w_xy ~ normal(0, 2);
  sigma ~ exponential(2);
  NDVI_s_projected ~ normal(R_projected * append_row(append_row([a]', [b]'), w_xy), sigma);  // NDVI_s projected on the design: all that it says of the coefficients
  target += degrees_of_freedom * normal_lupdf(NDVI_s_residual | 0, sigma);  // what the design leaves unexplained
}
