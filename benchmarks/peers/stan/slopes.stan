data {
  int N, J;
  array[N] int g;
  vector[N] x;
  array[N] int y;
}
parameters {
  vector[2] means;
  vector<lower=0>[2] sigma;
  cholesky_factor_corr[2] L;
  matrix[2, J] z;
}
transformed parameters {
  vector[J] a = means[1] + sigma[1] * z[1]';
  vector[J] b = means[2] + sigma[2] * (L[2] * z)';
}
model {
  means ~ normal(0, [1, 0.5]');
  sigma ~ exponential(1);
  L ~ lkj_corr_cholesky(2);
  to_vector(z) ~ std_normal();
  y ~ bernoulli_logit(a[g] + b[g] .* x);
}
generated quantities {
  real rho = L[2, 1];
}
