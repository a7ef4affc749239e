// Height at all ages as a line in weight, which misses the curve
data {
  int<lower=0> N;  // rows
  vector[N] height;
  vector[N] weight_s;
}
parameters {
  real alpha;
  real<lower=0> beta;
  real<lower=0, upper=50> sigma;
}
model {
  alpha ~ normal(178, 20);
  beta ~ lognormal(0, 1);
  sigma ~ uniform(0, 50);
  vector[N] mu = alpha + beta * weight_s;
  height ~ normal(mu, sigma);
}
