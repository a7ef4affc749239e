// Wine scores, with an effect for each judge and each wine
data {
  int<lower=0> N_judge;  // levels of judge
  int<lower=0> N_wine;  // levels of wine
  int<lower=0> N;  // rows
  vector[N] score_std;
  array[N] int<lower=1, upper=N_judge> judge;
  array[N] int<lower=1, upper=N_wine> wine;
}
parameters {
  vector[N_judge] alpha_j;
  vector[N_wine] alpha_w;
  real<lower=0> sigma;
}
model {
  alpha_j ~ normal(0, 0.5);
  alpha_w ~ normal(0, 0.5);
  sigma ~ exponential(1);
  vector[N] mu = alpha_j[judge] + alpha_w[wine];
  score_std ~ normal(mu, sigma);
}
