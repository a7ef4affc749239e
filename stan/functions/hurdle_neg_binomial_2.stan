// 0 with probability p_zero, and otherwise neg_binomial_2 above 0.
real hurdle_neg_binomial_2_lpmf(int y, real p_zero, real mu, real phi) {
  if (y == 0) {
    return log(p_zero);
  }
  return log1m(p_zero) + neg_binomial_2_lpmf(y | mu, phi) - log1m_exp(neg_binomial_2_lpmf(0 | mu, phi));
}
