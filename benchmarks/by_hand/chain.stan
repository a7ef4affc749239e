data {
  int N;
  vector[N] y;
}
parameters {
  array[2] simplex[2] Gamma;
  positive_ordered[2] mu;
}
model {
  mu ~ normal([3, 10]', 1);
  vector[2] forward;
  for (k in 1:2) {
    forward[k] = log(0.5) + normal_lpdf(y[1] | mu[k], 1);
  }
  for (t in 2:N) {
    vector[2] before = forward;
    for (k in 1:2) {
      vector[2] paths;
      for (j in 1:2) {
        paths[j] = before[j] + log(Gamma[j, k]);
      }
      forward[k] = log_sum_exp(paths) + normal_lpdf(y[t] | mu[k], 1);
    }
  }
  target += log_sum_exp(forward);
}
