// The share of the globe that is water, from 6 hits in 9 tosses
data {
  int W;
  int N;
}
parameters {
  real<lower=0, upper=1> p;
}
model {
  p ~ uniform(0, 1);
  W ~ binomial(N, p);
}
