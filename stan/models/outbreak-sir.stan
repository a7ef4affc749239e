// An outbreak among 800 people, as a system of differential equations
functions {
  // A matrix with one of the vectors in each row.
  matrix stacked_rows(array[] vector x) {
    matrix[size(x), rows(x[1])] stacked;
    for (i in 1:size(x)) {
      stacked[i] = x[i]';
    }
    return stacked;
  }
  vector rates(real day, vector state, real beta, real N, real gamma) {
    real S = state[1];
    real I = state[2];
    return [-(beta * S * I / N), beta * S * I / N - gamma * I]';
  }
}
data {
  int<lower=0> N;  // rows
  int<lower=0> N_2;  // elements of the states S and I
  array[N] int ill;
  int N_systems;
  int N_stretches;
  int N_times;
  array[N_times] real times;  // of each system in turn, from its initial time
  array[N_systems] int origin;  // the place among them of each initial time
  array[N_stretches] int first;  // the place at which each stretch between switches begins
  array[N_stretches] int last;  // and that at which it ends
  real N_3;  // N
  real relative_tolerance;
  real absolute_tolerance;
  array[N] int place;  // of each row's time
}
parameters {
  real<lower=0> I0;
  real<lower=0> beta;
  real<lower=0> gamma;
}
model {
  beta ~ lognormal(0, 1);
  gamma ~ lognormal(-1, 1);
  I0 ~ exponential(0.2);
  array[N_times] vector[2] path;  // S and I at each time
  for (s in 1:N_systems) {
    path[origin[s]] = [N_3 - I0, I0]';
  }
  for (s in 1:N_stretches) {
    path[first[s] + 1:last[s]] = ode_ckrk_tol(rates, path[first[s]], times[first[s]], times[first[s] + 1:last[s]], relative_tolerance, absolute_tolerance, 2000, beta, N_3, gamma);
  }
  matrix[N, N_2] S_I = stacked_rows(path)[place];
  vector[N] I = S_I[:, 2];
  ill ~ poisson(I);
}
