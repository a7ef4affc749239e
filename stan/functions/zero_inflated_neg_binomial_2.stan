// 0 with probability p_zero, and otherwise neg_binomial_2, which may be 0 too.
real zero_inflated_neg_binomial_2_lpmf(int y, real p_zero, real mu, real phi) {
  real ordinary = log1m(p_zero) + neg_binomial_2_lpmf(y | mu, phi);
  return y == 0 ? log_sum_exp(log(p_zero), ordinary) : ordinary;
}
