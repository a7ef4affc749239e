data {
  int N;
  vector[N] y;
}
parameters {
  vector[N] step;
  real<lower=0> sigma;
  real<lower=0> tau;
}
transformed parameters {
  vector[N] level = 1000 + tau * cumulative_sum(step);
}
model {
  step ~ std_normal();
  sigma ~ exponential(0.01);
  tau ~ exponential(0.01);
  y ~ normal(level, sigma);
}
