// The log density of each row of residuals, where L is the Cholesky factor of their covariance.
vector multi_normal_by_row(matrix residuals, matrix L) {
  vector[rows(residuals)] squares = columns_dot_self(mdivide_left_tri_low(L, residuals'))';
  return -0.5 * (squares + rows(L) * log(2 * pi())) - sum(log(diagonal(L)));
}
