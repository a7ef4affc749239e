functions {
  vector rates(real t, vector y, real birth, real eaten, real fed, real death) {
    return [(birth - eaten * y[2]) * y[1], (fed * y[1] - death) * y[2]]';
  }
}
data {
  int N;
  array[N] real t;  // the first is the initial time
  vector[N] hare, lynx;
}
parameters {
  real<lower=0> birth, death, eaten, fed, u0, v0, s_hare, s_lynx;
}
model {
  [birth, death] ~ normal(1, 0.5);
  [eaten, fed] ~ normal(0.05, 0.05);
  [u0, v0] ~ lognormal(log(10), 1);
  [s_hare, s_lynx] ~ lognormal(-1, 1);
  array[N - 1] vector[2] y = ode_rk45(rates, [u0, v0]', t[1], t[2:], birth, eaten, fed, death);
  hare ~ lognormal(log(append_row(u0, to_vector(y[:, 1]))), s_hare);
  lynx ~ lognormal(log(append_row(v0, to_vector(y[:, 2]))), s_lynx);
}
