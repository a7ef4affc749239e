// Languages per person, where the length and the variation of the growing season interact
data {
  int<lower=0> N;  // rows
  vector[N] lang_per_cap_log_std;
  vector[N] season_duration_scl;
  vector[N] season_sd_scl;
}
parameters {
  real alpha;
  real beta_d;
  real beta_s;
  real beta_ds;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(0, 0.15);
  beta_d ~ normal(0, 0.25);
  beta_s ~ normal(0, 0.25);
  beta_ds ~ normal(0, 0.5);
  sigma ~ exponential(1);
  vector[N] mu = alpha + beta_d * season_duration_scl + beta_s * season_sd_scl + beta_ds * season_duration_scl .* season_sd_scl;
  lang_per_cap_log_std ~ normal(mu, sigma);
}
