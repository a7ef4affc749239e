data {
  int N, J;
  array[N] int g;
  vector[N] x;
  vector[N] y;
}
transformed data {
  matrix[N, 1] X = to_matrix(x);
}
parameters {
  vector[J] a;  // centred: ten rows pin each group down
  real a_bar, b;
  real<lower=0> tau, sigma;
}
model {
  a ~ normal(a_bar, tau);
  a_bar ~ std_normal();
  b ~ std_normal();
  tau ~ exponential(1);
  sigma ~ exponential(1);
  y ~ normal_id_glm(X, a[g], [b]', sigma);
}
