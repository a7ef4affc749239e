// Wine scores, by colour and by where the judge and the wine come from
data {
  int<lower=0> N_judge_nat_idx;  // levels of judge_nat_idx
  int<lower=0> N_wine_nat_idx;  // levels of wine_nat_idx
  int<lower=0> N_flight;  // levels of flight
  int<lower=0> N;  // rows
  vector[N] score_std;
  array[N] int<lower=1, upper=N_judge_nat_idx> judge_nat_idx;
  array[N] int<lower=1, upper=N_wine_nat_idx> wine_nat_idx;
  array[N] int<lower=1, upper=N_flight> flight;
}
parameters {
  vector[N_judge_nat_idx] alpha_j;
  vector[N_wine_nat_idx] alpha_w;
  vector[N_flight] alpha_f;
  real<lower=0> sigma;
}
model {
  alpha_j ~ normal(0, 0.25);
  alpha_w ~ normal(0, 0.25);
  alpha_f ~ normal(0, 0.25);
  sigma ~ exponential(1);
  vector[N] mu = alpha_j[judge_nat_idx] + alpha_w[wine_nat_idx] + alpha_f[flight];
  score_std ~ normal(mu, sigma);
}
