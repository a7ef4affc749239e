// Greenness of boreal forest by wetness, with a Gaussian process over the sites
functions {
  // The squared-exponential covariance at distances D, with delta added to each variance.
  matrix cov_GPL2(matrix D, real etasq, real rhosq, real delta) {
    return add_diag(etasq * exp(-rhosq * square(D)), delta);
  }
}
data {
  int<lower=0> N;  // rows
  matrix[N, N] dmat;
  vector[N] NDVI_s;
  vector[N] Wet_s;
}
parameters {
  real<lower=0> etasq;
  real<lower=0> rhosq;
  vector[N] k;
  real bp;
  real<lower=0> sigma;
}
model {
  matrix[N, N] SIGMA = cov_GPL2(dmat, etasq, rhosq, 0.01);
  k ~ multi_normal_cholesky(rep_vector(0, N), cholesky_decompose(SIGMA));
  bp ~ normal(0, 1);
  sigma ~ normal(0, 2);
  etasq ~ normal(0, 2);
  rhosq ~ exponential(2);
  vector[N] mu = k + bp * Wet_s;
  NDVI_s ~ normal(mu, sigma);
}
