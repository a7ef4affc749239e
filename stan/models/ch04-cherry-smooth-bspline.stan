// The day of the first cherry blossom as a penalised B-spline smooth
functions {
  // What integrating standard normal effects out adds to a Gaussian likelihood that has them at 0.
  // With L * L' their posterior precision: shift is L' times their posterior mean, and pivots is L's diagonal.
  real integrated_effects_lpdf(vector shift, vector pivots) {
    return 0.5 * dot_self(shift) - sum(log(pivots));
  }
}
data {
  int<lower=0> N;  // rows
  int<lower=0> K;  // columns of smooth_basis(year, k = 19, kind = "bspline")
  vector[N] doy;
  vector[N] year_s;
  matrix[K, K] gram;
  vector[K] projection;
  vector[K] projection_2;
  vector[K] projection_3;
}
parameters {
  real a;
  real b;
  real<lower=0> tau;
  real<lower=0> sigma;
}
model {
  a ~ normal(100, 10);
  b ~ normal(0, 10);
  tau ~ student_t(3, 0, 5.9);
  sigma ~ exponential(1);
  doy ~ normal(a + b * year_s, sigma);  // without the effects
  real precision = 1 / square(sigma);
  matrix[K, K] L = cholesky_decompose(add_diag(precision * (tau * (tau * gram)), 1));
  vector[K] shift = mdivide_left_tri_low(L, precision * (tau * (projection - a * projection_2 - b * projection_3)));
  shift ~ integrated_effects(diagonal(L));  // what integrating the effects out adds
}
