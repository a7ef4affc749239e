// Adults' height as a line in uncentred weight, which ties the intercept to the slope
data {
  int<lower=0> N;  // rows
  vector[N] height;
  vector[N] weight;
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
  vector[N] mu = alpha + beta * weight;
  height ~ normal(mu, sigma);
}
