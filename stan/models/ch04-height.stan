// The mean and spread of adults' height
data {
  int<lower=0> N_distinct;  // elements of distinct
  vector[N_distinct] height;
  vector[N_distinct] times;  // how many rows each stands for
}
parameters {
  real mu;
  real<lower=0, upper=50> sigma;
}
model {
  mu ~ normal(178, 20);
  sigma ~ uniform(0, 50);
  for (i in 1:N_distinct) {  // equal rows are merged
    target += times[i] * normal_lupdf(height[i] | mu, sigma);
  }
}
