// Ten simulated predictors as one matrix; their true slopes are 1 to 10
data {
  int<lower=0> K;  // columns of cbind(x1, x2, x3, x4, x5, x6, x7, x8, x9, x10)
  int<lower=0> N;  // rows
  vector[N] y;
  vector[N] z;
  matrix[N, K] X;
}
parameters {
  real a;
  real theta;
  vector[K] b;
  real<lower=0> sigma;
}
model {
  a ~ normal(0, 2);
  theta ~ normal(0, 10);
  b ~ normal(0, 10);
  sigma ~ exponential(1);
  vector[N] mu = a + theta * z + X * b;
  y ~ normal(mu, sigma);
}
