matrix softmax_by_row(matrix scores) {
  matrix[rows(scores), cols(scores)] shares;
  for (i in 1:rows(scores)) {
    shares[i] = softmax(scores[i]')';
  }
  return shares;
}
