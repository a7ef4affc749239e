data {
  int N, J;
  array[N] int g;
  vector[N] x;
  vector[N] y;
  int M;
  array[M] int missing;
}
parameters {
  vector[J] a, b, nu;
  real<lower=0> sigma_mass, sigma;
  vector[M] imputed;
}
model {
  vector[N] mass = x;
  mass[missing] = imputed;
  a ~ normal(0, 2);
  b ~ normal(0, 2);
  nu ~ normal(0, 2);
  sigma_mass ~ normal(0, 2);
  sigma ~ normal(0, 2);
  mass ~ normal(nu[g], sigma_mass);
  y ~ normal(a[g] + b[g] .* mass, sigma);
}
