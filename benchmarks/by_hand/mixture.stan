data {
  int N;
  vector[N] y;
}
parameters {
  simplex[2] p;
  ordered[2] mu;
  vector<lower=0>[2] sigma;
}
model {
  p ~ dirichlet(rep_vector(5, 2));
  mu ~ normal(0, 2);
  sigma ~ normal(0, 2);
  for (n in 1:N) {
    target += log_mix(p[1], normal_lpdf(y[n] | mu[1], sigma[1]), normal_lpdf(y[n] | mu[2], sigma[2]));
  }
}
