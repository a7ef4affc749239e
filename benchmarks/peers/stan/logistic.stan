data {
  int N, K;
  matrix[N, K] X;
  array[N] int y;
}
parameters {
  real a;
  vector[K] b;
}
model {
  a ~ std_normal();
  b ~ std_normal();
  y ~ bernoulli_logit_glm(X, a, b);
}
