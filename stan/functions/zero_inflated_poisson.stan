// 0 with probability p_zero, and otherwise poisson, which may be 0 too.
real zero_inflated_poisson_lpmf(int y, real p_zero, real lambda) {
  real ordinary = log1m(p_zero) + poisson_lpmf(y | lambda);
  return y == 0 ? log_sum_exp(log(p_zero), ordinary) : ordinary;
}
