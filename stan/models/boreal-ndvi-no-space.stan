// Greenness of boreal forest by wetness alone
data {
  int<lower=0> N;  // rows
  vector[N] NDVI_s;
  vector[N] Wet_s;
}
parameters {
  real a;
  real b;
  real<lower=0> sigma;
}
model {
  a ~ normal(0, 1);
  b ~ normal(0, 2);
  sigma ~ exponential(2);
  vector[N] mu = a + b * Wet_s;
  NDVI_s ~ normal(mu, sigma);
}
