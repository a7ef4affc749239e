// Wine scores, with an effect for each judge and each wine
data {
  int<lower=0> N_judge;  // levels of judge
  int<lower=0> N_wine;  // levels of wine
  int<lower=0> N_projected;  // elements of projected
  int<lower=0> N_design;  // elements of design
  vector[N_projected] score_std_projected;  // Q' * score_std
  matrix[N_projected, N_design] R_projected;  // from the design's QR factors
  real score_std_residual;  // root mean square
  real degrees_of_freedom;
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
  score_std_projected ~ normal(R_projected * append_row(alpha_j, alpha_w), sigma);  // score_std projected on the design: all that it says of the coefficients
  target += degrees_of_freedom * normal_lupdf(score_std_residual | 0, sigma);  // what the design leaves unexplained
}
