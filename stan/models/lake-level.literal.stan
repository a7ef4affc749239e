// The depth of a lake, as a level that wanders and is measured with error
data {
  int<lower=0> N;  // rows
  array[N] int earlier;  // for lag(level, first = start)
  vector[N] depth;
}
parameters {
  real start;
  real<lower=0> tau;
  vector[N] level;
  real<lower=0> sigma;
}
model {
  level ~ normal(append_row(level, start)[earlier], tau);
  start ~ normal(12, 2);
  tau ~ exponential(2);
  sigma ~ exponential(2);
  depth ~ normal(level, sigma);
}
