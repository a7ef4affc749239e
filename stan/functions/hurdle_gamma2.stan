// 0 with probability p_zero, and otherwise gamma.
real hurdle_gamma2_lpdf(real y, real p_zero, real mu, real scale) {
  return y == 0 ? log(p_zero) : log1m(p_zero) + gamma_lpdf(y | mu / scale, 1 / scale);
}
