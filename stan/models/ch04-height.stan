// The mean and spread of adults' height
data {
  int<lower=0> N_distinct;  // elements of distinct
  vector[N_distinct] times;  // how many rows each stands for
  vector[N_distinct] height;
}
parameters {
  real mu;
  real<lower=0, upper=50> sigma;
}
model {
  mu ~ normal(178, 20);
  sigma ~ uniform(0, 50);
  target += sum(times .* (-square((height - mu) / sigma) / 2 - log(sigma * 2.5066282746310002)));  // equal rows are merged
}
