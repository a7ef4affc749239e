// The squared-exponential covariance at distances D, with delta added to each variance.
matrix cov_GPL2(matrix D, real etasq, real rhosq, real delta) {
  return add_diag(etasq * exp(-rhosq * square(D)), delta);
}
