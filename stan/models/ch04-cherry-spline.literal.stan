// The day of the first cherry blossom over twelve centuries, as a B-spline
data {
  int<lower=0> K;  // columns of bspline(year, knots = knots, degree = 3)
  int<lower=0> N;  // rows
  real sd_w;
  vector[N] D;
  matrix[N, K] B;
}
parameters {
  real a;
  vector[K] w;
  real<lower=0> sigma;
}
model {
  a ~ normal(100, 10);
  w ~ normal(0, sd_w);
  sigma ~ exponential(1);
  vector[N] mu = a + B * w;
  D ~ normal(mu, sigma);
}
