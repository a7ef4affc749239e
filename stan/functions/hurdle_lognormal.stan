// 0 with probability p_zero, and otherwise lognormal.
real hurdle_lognormal_lpdf(real y, real p_zero, real mu, real sigma) {
  return y == 0 ? log(p_zero) : log1m(p_zero) + lognormal_lpdf(y | mu, sigma);
}
