// Ruggedness and GDP, with priors so wide that they allow impossible lines
data {
  int<lower=0> N;  // rows
  vector[N] log_gdp_std;
  vector[N] rugged_std_term;  // rugged_std - 0.215
}
parameters {
  real alpha;
  real beta;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(1, 1);
  beta ~ normal(0, 1);
  sigma ~ exponential(1);
  vector[N] mu = alpha + beta * rugged_std_term;
  log_gdp_std ~ normal(mu, sigma);
}
