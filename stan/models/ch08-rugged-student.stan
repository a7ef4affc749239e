// Ruggedness and GDP, with tails as heavy as the data ask for
data {
  int<lower=0> N_cont_idx;  // levels of cont_idx
  int<lower=0> N;  // rows
  vector[N] log_gdp_std;
  array[N] int<lower=1, upper=N_cont_idx> cont_idx;
  vector[N] rugged_std_centered;
}
parameters {
  vector[N_cont_idx] a;
  vector[N_cont_idx] b;
  real<lower=1> nu;
  real<lower=0> sigma;
}
model {
  a ~ normal(1, 0.1);
  b ~ normal(0, 0.3);
  sigma ~ exponential(1);
  nu ~ gamma(2, 0.1);
  vector[N] mu = a[cont_idx] + b[cont_idx] .* rugged_std_centered;
  log_gdp_std ~ student_t(nu, mu, sigma);
}
