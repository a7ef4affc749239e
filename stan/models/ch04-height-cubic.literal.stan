// Height at all ages as a cubic in weight
data {
  int<lower=0> N;  // rows
  vector[N] height;
  vector[N] weight_s;
  vector[N] weight_s2;
  vector[N] weight_s3;
}
parameters {
  real alpha;
  real<lower=0> beta1;
  real beta2;
  real beta3;
  real<lower=0, upper=50> sigma;
}
model {
  alpha ~ normal(178, 20);
  beta1 ~ lognormal(0, 1);
  beta2 ~ normal(0, 1);
  beta3 ~ normal(0, 1);
  sigma ~ uniform(0, 50);
  vector[N] mu = alpha + beta1 * weight_s + beta2 * weight_s2 + beta3 * weight_s3;
  height ~ normal(mu, sigma);
}
