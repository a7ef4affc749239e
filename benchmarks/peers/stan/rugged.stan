data {
  int N, J;
  array[N] int g;
  vector[N] x;
  vector[N] y;
}
parameters {
  vector[J] a, b;
  real<lower=0> sigma;
}
model {
  a ~ normal(1, 0.1);
  b ~ normal(0, 0.3);
  sigma ~ exponential(1);
  y ~ normal(a[g] + b[g] .* x, sigma);
}
