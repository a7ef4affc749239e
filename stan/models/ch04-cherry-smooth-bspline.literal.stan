// The day of the first cherry blossom as a penalised B-spline smooth
data {
  int<lower=0> K;  // columns of smooth_basis(year, k = 19, kind = "bspline")
  int<lower=0> N;  // rows
  vector[N] doy;
  vector[N] year_s;
  matrix[N, K] Z;
}
parameters {
  real a;
  real b;
  real<lower=0> tau;
  vector[K] w;
  real<lower=0> sigma;
}
model {
  a ~ normal(100, 10);
  b ~ normal(0, 10);
  w ~ normal(0, tau);
  tau ~ student_t(3, 0, 5.9);
  sigma ~ exponential(1);
  vector[N] mu = a + b * year_s + Z * w;
  doy ~ normal(mu, sigma);
}
