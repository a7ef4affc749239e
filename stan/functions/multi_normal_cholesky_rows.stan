// Each row of y is multivariate normal around that row of mu, with covariance L * L'.
real multi_normal_cholesky_rows_lpdf(matrix y, matrix mu, matrix L) {
  return -0.5 * dot_self(to_vector(mdivide_left_tri_low(L, (y - mu)')))
         - rows(y) * sum(log(diagonal(L)));
}
