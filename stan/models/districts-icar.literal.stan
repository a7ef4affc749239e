// Yields in districts that resemble their neighbours
data {
  int<lower=0> K_u;  // columns of u
  int<lower=0> N;  // rows
  int<lower=0> N_district;  // levels of district
  vector[K_u] icar_sd_u_basis;  // icar_sd(u_basis, W)
  vector[N] yield;
  matrix[N_district, K_u] u_basis;
  array[N] int<lower=1, upper=N_district> district;
}
parameters {
  real a;
  real<lower=0> tau;
  vector[K_u] u_weights;
  real<lower=0> sigma;
}
model {
  u_weights ~ normal(0, tau * icar_sd_u_basis);
  a ~ normal(5, 2);
  tau ~ exponential(1);
  sigma ~ exponential(1);
  vector[N_district] u = u_basis * u_weights;
  vector[N] mu = a + u[district];
  yield ~ normal(mu, sigma);
}
