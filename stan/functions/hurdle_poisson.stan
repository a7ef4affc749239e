// 0 with probability p_zero, and otherwise poisson above 0.
real hurdle_poisson_lpmf(int y, real p_zero, real lambda) {
  if (y == 0) {
    return log(p_zero);
  }
  return log1m(p_zero) + poisson_lpmf(y | lambda) - log1m_exp(poisson_lpmf(0 | lambda));
}
