// Whether the first of two paired measurements is the smaller on average
data {
  int<lower=0> N;  // rows
  real width;
  vector[N] x;
}
parameters {
  real<upper=0> delta;
  real<lower=0> sigma;
}
model {
  delta ~ cauchy(0, width);
  sigma ~ cauchy(0, 1);
  real mu = delta * sigma;
  x ~ normal(mu, sigma);
}
