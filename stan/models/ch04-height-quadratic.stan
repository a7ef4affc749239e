// Height at all ages as a parabola in weight
data {
  int<lower=0> N;  // rows
  vector[N] height;
  vector[N] weight_s;
  vector[N] weight_s2;
}
parameters {
  real alpha;
  real<lower=0> beta1;
  real beta2;
  real<lower=0, upper=50> sigma;
}
model {
  alpha ~ normal(178, 20);
  beta1 ~ lognormal(0, 1);
  beta2 ~ normal(0, 1);
  sigma ~ uniform(0, 50);
  vector[N] mu = alpha + beta1 * weight_s + beta2 * weight_s2;
  height ~ normal(mu, sigma);
}
