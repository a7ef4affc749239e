// Less its greatest, no row overflows. The loop is over the few columns.
vector log_sum_exp_by_row(matrix x) {
  vector[rows(x)] greatest = col(x, 1);
  for (k in 2:cols(x)) {
    greatest = fmax(greatest, col(x, k));
  }
  return greatest + log(exp(x - rep_matrix(greatest, cols(x))) * rep_vector(1, cols(x)));
}
