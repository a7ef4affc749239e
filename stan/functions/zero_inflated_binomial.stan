// 0 with probability p_zero, and otherwise binomial, which may be 0 too.
real zero_inflated_binomial_lpmf(int y, real p_zero, int trials, real prob) {
  real ordinary = log1m(p_zero) + binomial_lpmf(y | trials, prob);
  return y == 0 ? log_sum_exp(log(p_zero), ordinary) : ordinary;
}
