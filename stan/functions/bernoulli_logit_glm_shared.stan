// bernoulli_logit_glm, with its rows shared among a chain's threads.
real bernoulli_logit_glm_part(array[] int y, int first, int last, matrix X, vector alpha, vector beta) {
  return bernoulli_logit_glm_lpmf(y | X[first:last], alpha[first:last], beta);
}
real bernoulli_logit_glm_shared_lpmf(array[] int y, matrix X, vector alpha, vector beta) {
  return reduce_sum_static(bernoulli_logit_glm_part, y, rows(X) %/% 16 + 1, X, alpha, beta);
}
