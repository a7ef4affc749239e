// A matrix with one of the vectors in each row.
matrix stacked_rows(array[] vector x) {
  matrix[size(x), rows(x[1])] stacked;
  for (i in 1:size(x)) {
    stacked[i] = x[i]';
  }
  return stacked;
}
