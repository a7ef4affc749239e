// Each y is categorical, with the softmax of its own row of scores. As a regression on the scores, it needs no loop.
real categorical_logit_rows_lpmf(array[] int y, matrix scores) {
  vector[cols(scores)] zeros = rep_vector(0, cols(scores));
  return categorical_logit_glm_lpmf(y | scores, zeros, diag_matrix(zeros + 1));
}
