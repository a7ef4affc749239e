// Tulip blooms, where the effect of water depends on shade
data {
  int<lower=0> N;  // rows
  vector[N] blooms_std;
  vector[N] water_cent;
  vector[N] shade_cent;
}
parameters {
  real alpha;
  real beta_w;
  real beta_s;
  real beta_ws;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(0.5, 0.25);
  beta_w ~ normal(0, 0.25);
  beta_s ~ normal(0, 0.25);
  beta_ws ~ normal(0, 0.25);
  sigma ~ exponential(1);
  vector[N] mu = alpha + beta_w * water_cent + beta_s * shade_cent + beta_ws * water_cent .* shade_cent;
  blooms_std ~ normal(mu, sigma);
}
