// The Matern 5/2 covariance at distances D, with delta added to each variance.
matrix cov_matern52(matrix D, real etasq, real lengthscale, real delta) {
  matrix[rows(D), cols(D)] r = (sqrt(5.0) / lengthscale) * D;
  return add_diag(etasq * ((1 + r + square(r) / 3) .* exp(-r)), delta);
}
