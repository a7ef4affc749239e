// Tulip blooms by water and shade, with an intercept for each bed
data {
  int<lower=0> N_bed;  // levels of bed
  int<lower=0> N;  // rows
  vector[N] blooms_std;
  array[N] int<lower=1, upper=N_bed> bed;
  vector[N] water_cent;
  vector[N] shade_cent;
}
parameters {
  vector[N_bed] alpha;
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
  vector[N] mu = alpha[bed] + beta_w * water_cent + beta_s * shade_cent + beta_ws * water_cent .* shade_cent;
  blooms_std ~ normal(mu, sigma);
}
