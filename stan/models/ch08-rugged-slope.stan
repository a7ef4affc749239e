// Ruggedness and GDP, with a line for Africa and one for the rest
data {
  int<lower=0> N_cont_idx;  // levels of cont_idx
  int<lower=0> N;  // rows
  vector[N] log_gdp_std;
  array[N] int<lower=1, upper=N_cont_idx> cont_idx;
  vector[N] rugged_std_term;  // rugged_std - 0.215
}
parameters {
  vector[N_cont_idx] alpha;
  vector[N_cont_idx] beta;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(1, 0.1);
  beta ~ normal(0, 0.3);
  sigma ~ exponential(1);
  vector[N] mu = alpha[cont_idx] + beta[cont_idx] .* rugged_std_term;
  log_gdp_std ~ normal(mu, sigma);
}
