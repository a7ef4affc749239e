// Penguins' bill depth by body mass and species, with missing masses imputed
data {
  int<lower=0> N_missing_body_mass_g;  // elements of missing_body_mass_g
  int<lower=0> N_species;  // levels of species
  int<lower=0> N;  // rows
  int<lower=0> N_body_mass_g_counted;
  vector[N] bill_depth_mm;
  array[N] int<lower=1, upper=N_species> species;
  vector[N] body_mass_g_known;  // 0 where it is missing
  vector[N] body_mass_g_is_missing;
  array[N] int slot;  // the row's place in body_mass_g_impute
  array[N_body_mass_g_counted] int<lower=1> body_mass_g_counted;  // where body_mass_g is counted
}
parameters {
  real nu;
  real<lower=0> sigma_mass;
  vector[N_missing_body_mass_g] body_mass_g_impute;
  vector[N_species] a;
  vector[N_species] b;
  real<lower=0> sigma;
}
model {
  a ~ normal(0, 2);
  b ~ normal(0, 2);
  nu ~ normal(0, 2);
  sigma_mass ~ normal(0, 2);
  sigma ~ normal(0, 2);
  body_mass_g_impute ~ normal(nu, sigma_mass);
  vector[N] body_mass_g = body_mass_g_known + body_mass_g_is_missing .* body_mass_g_impute[slot];
  vector[N] mu = a[species] + b[species] .* body_mass_g;
  bill_depth_mm ~ normal(mu, sigma);
  if (N_body_mass_g_counted > 0) {
    body_mass_g_known[body_mass_g_counted] ~ normal(nu, sigma_mass);
  }
}
