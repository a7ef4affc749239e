// Adults' height and weight, with the slope kept positive by estimating its logarithm
data {
  int<lower=0> N;  // rows
  vector[N] height;
  vector[N] weight_centered;
}
parameters {
  real alpha;
  real logbeta;
  real<lower=0, upper=50> sigma;
}
model {
  alpha ~ normal(178, 20);
  logbeta ~ normal(0, 1);
  sigma ~ uniform(0, 50);
  vector[N] mu = alpha + exp(logbeta) * weight_centered;
  height ~ normal(mu, sigma);
}
