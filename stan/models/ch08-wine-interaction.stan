// Wine scores, with every pairwise interaction of colour, judge's origin and wine's origin
data {
  int<lower=0> N_judge_nat_idx;  // levels of judge_nat_idx
  int<lower=0> N_wine_nat_idx;  // levels of wine_nat_idx
  int<lower=0> N_flight;  // levels of flight
  int<lower=0> N_projected;  // elements of projected
  int<lower=0> N_design;  // elements of design
  vector[N_projected] score_std_projected;  // Q' * score_std
  matrix[N_projected, N_design] R_projected;  // from the design's QR factors
  real score_std_residual;  // root mean square
  real degrees_of_freedom;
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
  score_std_projected ~ normal(R_projected * append_row(append_row(append_row(append_row(append_row(alpha_j, alpha_w), alpha_f), beta_jf), beta_wf), beta_jw), sigma);  // score_std projected on the design: all that it says of the coefficients
  target += degrees_of_freedom * normal_lupdf(score_std_residual | 0, sigma);  // what the design leaves unexplained
}
