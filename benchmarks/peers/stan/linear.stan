data {
  int N, K;
  matrix[N, K] X;
  vector[N] y;
  real a_mean, a_sd, rate;
  vector[K] b_sd;
}
parameters {
  real a;
  vector[K] b;
  real<lower=0> sigma;
}
model {
  a ~ normal(a_mean, a_sd);
  b ~ normal(0, b_sd);
  sigma ~ exponential(rate);
  y ~ normal_id_glm(X, a, b, sigma);
}
