// The mean and spread of adults' height
data {
  int<lower=0> N;  // rows
  vector[N] height;
}
parameters {
  real mu;
  real<lower=0, upper=50> sigma;
}
model {
  mu ~ normal(178, 20);
  sigma ~ uniform(0, 50);
  height ~ normal(mu, sigma);
}
