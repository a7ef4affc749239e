// Height at all ages as a line in the logarithm of weight
data {
  int<lower=0> N;  // rows
  vector[N] height;
  vector[N] weight_log_term;  // weight_log - xbar_log
}
parameters {
  real alpha;
  real<lower=0> beta;
  real<lower=0, upper=50> sigma;
}
model {
  alpha ~ normal(179, 20);
  beta ~ lognormal(0, 1);
  sigma ~ uniform(0, 50);
  vector[N] mu = alpha + beta * weight_log_term;
  height ~ normal(mu, sigma);
}
