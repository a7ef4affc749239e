// Two cohorts of fish, told apart by their lengths alone
data {
  int<lower=0> K;  // element
  int<lower=0> N;  // rows
  vector[N] length;
}
parameters {
  ordered[K] mu;
  simplex[K] share;
  vector<lower=0>[K] sigma;
}
model {
  share ~ dirichlet(rep_vector(2, K));
  mu ~ normal(15, 10);
  sigma ~ exponential(0.5);
  vector[N] lp_cohort1 = -0.9189385332046727 + -log(sigma[1]) + log(share[1]) + -0.5 * square((length - mu[1]) / sigma[1]);
  vector[N] lp_cohort2 = -0.9189385332046727 + -log(sigma[2]) + log(share[2]) + -0.5 * square((length - mu[2]) / sigma[2]);
  target += sum(log_sum_exp(lp_cohort1, lp_cohort2));  // summed over cohort
}
