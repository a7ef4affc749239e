// Whether two groups differ on average
data {
  int<lower=0> N;  // rows
  real width;
  vector[N] z;
  vector[N] side;
}
parameters {
  real mu;
  real delta;
  real<lower=0> sigma;
}
model {
  delta ~ cauchy(0, width);
  mu ~ cauchy(0, 1);
  sigma ~ cauchy(0, 1);
  real alpha = delta * sigma;
  vector[N] m = mu + side * alpha / 2;
  z ~ normal(m, sigma);
}
