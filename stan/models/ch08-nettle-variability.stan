// Languages per person, by how much the growing season varies and a country's area
data {
  int<lower=0> N;  // rows
  vector[N] lang_per_cap_log_std;
  vector[N] season_sd_scl;
  vector[N] area_log_std;
}
parameters {
  real alpha;
  real beta_s;
  real beta_a;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(0, 0.15);
  beta_s ~ normal(0, 0.25);
  beta_a ~ normal(0, 0.25);
  sigma ~ exponential(1);
  vector[N] mu = alpha + beta_s * season_sd_scl + beta_a * area_log_std;
  lang_per_cap_log_std ~ normal(mu, sigma);
}
