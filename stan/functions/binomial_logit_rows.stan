// binomial_logit without its constant, with one logarithm for each row where Stan's own takes two.
real binomial_logit_rows_lpmf(array[] int y, array[] int trials, vector eta) {
  return dot_product(to_vector(y), eta) - dot_product(to_vector(trials), log1p_exp(eta));
}
