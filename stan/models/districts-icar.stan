// Yields in districts that resemble their neighbours
functions {
  // What integrating standard normal effects out adds to a Gaussian likelihood that has them at 0.
  // With L * L' their posterior precision: shift is L' times their posterior mean, and pivots is L's diagonal.
  real integrated_effects_lpdf(vector shift, vector pivots) {
    return 0.5 * dot_self(shift) - sum(log(pivots));
  }
}
data {
  int<lower=0> N;  // rows
  int<lower=0> K_u;  // columns of u
  vector[N] yield;
  vector[K_u] icar_sd_u_basis;  // icar_sd(u_basis, W)
  matrix[K_u, K_u] gram;
  vector[K_u] projection;
  vector[K_u] projection_2;
}
parameters {
  real a;
  real<lower=0> tau;
  real<lower=0> sigma;
}
model {
  a ~ normal(5, 2);
  tau ~ exponential(1);
  sigma ~ exponential(1);
  yield ~ normal(a, sigma);  // without the effects
  real precision = 1 / square(sigma);
  vector[K_u] scale = tau * icar_sd_u_basis;
  matrix[K_u, K_u] L = cholesky_decompose(add_diag(precision * diag_pre_multiply(scale, diag_post_multiply(gram, scale)), 1));
  vector[K_u] shift = mdivide_left_tri_low(L, precision * (scale .* (projection - a * projection_2)));
  shift ~ integrated_effects(diagonal(L));  // what integrating the effects out adds
}
