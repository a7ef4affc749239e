// Penguins' bill depth, with missing masses imputed from each species' own mean
data {
  int<lower=0> N_species;  // levels of species
  int<lower=0> N_missing_body_mass_g;  // elements of missing_body_mass_g
  int<lower=0> N;  // rows
  int<lower=0> N_body_mass_g_counted;
  array[N] int<lower=1, upper=N_species> species;
  array[N_missing_body_mass_g] int body_mass_g_missing;  // where body_mass_g is missing
  vector[N] bill_depth_mm;
  vector[N] body_mass_g_known;  // 0 where it is missing
  vector[N] body_mass_g_is_missing;
  array[N] int slot;  // the row's place in body_mass_g_impute
  array[N_body_mass_g_counted] int<lower=1> body_mass_g_counted;  // where body_mass_g is counted
}
parameters {
  vector[N_species] nu;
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
  body_mass_g_impute ~ normal(nu[species][body_mass_g_missing], sigma_mass);
  vector[N] body_mass_g = body_mass_g_known + body_mass_g_is_missing .* body_mass_g_impute[slot];
  vector[N] mu = a[species] + b[species] .* body_mass_g;
  bill_depth_mm ~ normal(mu, sigma);
  vector[N] term = nu[species];
  if (N_body_mass_g_counted > 0) {
    body_mass_g_known[body_mass_g_counted] ~ normal(term[body_mass_g_counted], sigma_mass);
  }
}
