// Wetness of boreal forest, as a tensor-product spline over the map
data {
  int<lower=0> K;  // columns of tensor(x_bs, y_bs)
  int<lower=0> N;  // rows
  vector[N] Wet_s;
  matrix[N, K] xy_bs;
}
parameters {
  real a;
  vector[K] w_xy;
  real<lower=0> sigma;
}
model {
  a ~ normal(0, 1);
  w_xy ~ normal(0, 2);
  sigma ~ exponential(2);
  vector[N] mu = a + xy_bs * w_xy;
  Wet_s ~ normal(mu, sigma);
}
