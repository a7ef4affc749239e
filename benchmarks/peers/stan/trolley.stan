data {
  int N, K;
  matrix[N, K] X;
  array[N] int y;
}
parameters {
  vector[K] b;
  ordered[6] cutpoints;
}
model {
  b ~ normal(0, 0.5);
  cutpoints ~ normal(0, 1.5);
  y ~ ordered_logistic_glm(X, b, cutpoints);
}
