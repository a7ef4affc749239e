// Tulip blooms, with priors under which water can only help and shade only harm
data {
  int<lower=0> N;  // rows
  vector[N] blooms_std;
  vector[N] water_cent;
  vector[N] shade_cent;
}
parameters {
  real alpha;
  real<lower=0, upper=0.5> beta_w;
  real<lower=-0.5, upper=0> beta_s;
  real beta_ws;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(0.5, 0.25);
  beta_w ~ uniform(0, 0.5);
  beta_s ~ uniform(-0.5, 0);
  beta_ws ~ normal(0, 0.5);
  sigma ~ exponential(1);
  vector[N] mu = alpha + beta_w * water_cent + beta_s * shade_cent + beta_ws * water_cent .* shade_cent;
  blooms_std ~ normal(mu, sigma);
}
