// Adults' height, with a prior on the mean so narrow that sigma must make up for it
data {
  int<lower=0> N;  // rows
  vector[N] height;
}
parameters {
  real mu;
  real<lower=0, upper=50> sigma;
}
model {
  mu ~ normal(178, 0.1);
  sigma ~ uniform(0, 50);
  height ~ normal(mu, sigma);
}
