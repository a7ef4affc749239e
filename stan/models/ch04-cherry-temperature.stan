// The day of the first cherry blossom as a line in March temperature
data {
  int<lower=0> N;  // rows
  vector[N] doy;
  vector[N] temp_s;
}
parameters {
  real alpha;
  real beta;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(105, 10);
  beta ~ normal(0, 10);
  sigma ~ exponential(1);
  vector[N] mu = alpha + beta * temp_s;
  doy ~ normal(mu, sigma);
}
