// The cherry blossom spline with no intercept, so that the weights carry the mean
data {
  int<lower=0> K;  // columns of bspline(year, knots = knots, degree = 3)
  int<lower=0> N;  // rows
  real sd_w;
  vector[N] D;
  matrix[N, K] B;
}
parameters {
  vector[K] w;
  real<lower=0> sigma;
}
model {
  w ~ normal(0, sd_w);
  sigma ~ exponential(1);
  vector[N] mu = B * w;
  D ~ normal(mu, sigma);
}
