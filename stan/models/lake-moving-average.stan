// The depth of a lake, from the month before and the error in predicting that
data {
  int<lower=0> N_depth_counted;
  int<lower=0> N;  // rows
  array[N_depth_counted] int<lower=1> depth_counted;  // where depth is counted
  vector[N] depth;
  vector[N] lag_depth;  // lag(depth)
  array[N] int earlier;  // the cell 1 before, or 0
  array[N] int in_order;  // each cell comes after those that it reads
}
parameters {
  real<lower=-1, upper=1> theta;
  real<lower=0> sigma;
}
model {
  theta ~ uniform(-1, 1);
  sigma ~ exponential(2);
  vector[N] mu;
  for (t in in_order) {
    mu[t] = lag_depth[t] + theta * (earlier[t] > 0 ? depth[earlier[t]] - mu[earlier[t]] : 0);
  }
  if (N_depth_counted > 0) {
    depth[depth_counted] ~ normal(mu[depth_counted], sigma);
  }
}
