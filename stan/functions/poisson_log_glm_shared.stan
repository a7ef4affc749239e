// poisson_log_glm, with its rows shared among a chain's threads.
real poisson_log_glm_part(array[] int y, int first, int last, matrix X, vector alpha, vector beta) {
  return poisson_log_glm_lpmf(y | X[first:last], alpha[first:last], beta);
}
real poisson_log_glm_shared_lpmf(array[] int y, matrix X, vector alpha, vector beta) {
  return reduce_sum_static(poisson_log_glm_part, y, rows(X) %/% 16 + 1, X, alpha, beta);
}
