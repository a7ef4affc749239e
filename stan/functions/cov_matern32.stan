// The Matern 3/2 covariance at distances D, with delta added to each variance.
matrix cov_matern32(matrix D, real etasq, real lengthscale, real delta) {
  matrix[rows(D), cols(D)] r = (sqrt(3.0) / lengthscale) * D;
  return add_diag(etasq * ((1 + r) .* exp(-r)), delta);
}
