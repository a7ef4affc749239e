// Greenness of boreal forest by wetness, with a tensor-product spline over the map
data {
  int<lower=0> K;  // columns of tensor(x_bs, y_bs)
  int<lower=0> N;  // rows
  vector[N] NDVI_s;
  vector[N] Wet_s;
  matrix[N, K] xy_bs;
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
  vector[N] mu = a + b * Wet_s + xy_bs * w_xy;
  NDVI_s ~ normal(mu, sigma);
}
