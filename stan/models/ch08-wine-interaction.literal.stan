// Wine scores, with every pairwise interaction of colour, judge's origin and wine's origin
data {
  int<lower=0> N_judge_nat_idx;  // levels of judge_nat_idx
  int<lower=0> N_wine_nat_idx;  // levels of wine_nat_idx
  int<lower=0> N_flight;  // levels of flight
  int<lower=0> N;  // rows
  vector[N] score_std;
  array[N] int<lower=1, upper=N_judge_nat_idx> judge_nat_idx;
  array[N] int<lower=1, upper=N_wine_nat_idx> wine_nat_idx;
  array[N] int<lower=1, upper=N_flight> flight;
  vector[N] judge_amer;  // judge.amer
  vector[N] wine_amer;  // wine.amer
}
parameters {
  vector[N_judge_nat_idx] alpha_j;
  vector[N_wine_nat_idx] alpha_w;
  vector[N_flight] alpha_f;
  vector[N_flight] beta_jf;
  vector[N_flight] beta_wf;
  vector[N_wine_nat_idx] beta_jw;
  real<lower=0> sigma;
}
model {
  alpha_j ~ normal(0, 0.5);
  alpha_w ~ normal(0, 0.5);
  alpha_f ~ normal(0, 0.5);
  beta_jf ~ normal(0, 0.5);
  beta_wf ~ normal(0, 0.5);
  beta_jw ~ normal(0, 0.5);
  sigma ~ exponential(1);
  vector[N] mu = alpha_j[judge_nat_idx] + alpha_w[wine_nat_idx] + alpha_f[flight] + beta_jf[flight] .* judge_amer + beta_wf[flight] .* wine_amer + beta_jw[wine_nat_idx] .* judge_amer;
  score_std ~ normal(mu, sigma);
}
