data {
  int N;
  vector[N] y;
}
parameters {
  real alpha;
  vector[5] beta;
  real<lower=0> sigma;
}
model {
  vector[N - 5] mu = rep_vector(alpha, N - 5);
  for (k in 1:5) {
    mu += beta[k] * y[(6 - k):(N - k)];
  }
  alpha ~ normal(0, 10);
  beta ~ normal(0, 10);
  sigma ~ cauchy(0, 2.5);
  y[6:N] ~ normal(mu, sigma);
}
