// Height at all ages as a cubic in weight
data {
  int<lower=0> N_projected;  // elements of projected
  int<lower=0> N_design;  // elements of design
  vector[N_projected] height_projected;  // Q' * height
  matrix[N_projected, N_design] R_projected;  // from the design's QR factors
  real height_residual;  // root mean square
  real degrees_of_freedom;
}
parameters {
  real alpha;
  real<lower=0> beta1;
  real beta2;
  real beta3;
  real<lower=0, upper=50> sigma;
}
model {
  alpha ~ normal(178, 20);
  beta1 ~ lognormal(0, 1);
  beta2 ~ normal(0, 1);
  beta3 ~ normal(0, 1);
  sigma ~ uniform(0, 50);
  height_projected ~ normal(R_projected * [alpha, beta1, beta2, beta3]', sigma);  // height projected on the design: all that it says of the coefficients
  target += degrees_of_freedom * normal_lupdf(height_residual | 0, sigma);  // what the design leaves unexplained
}
