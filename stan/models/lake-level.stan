// The depth of a lake, as a level that wanders and is measured with error
functions {
  // The Kalman filter, one number at a time. Each event is an offset, plus slopes times the states that are held,
  // plus normal noise. It is either a new state, which is then held in a slot, or is observed to be 0.
  // Its row of the plan gives the positions of its offset and variance, its slot or 0, and the positions of its slopes.
  real gaussian_states_lpdf(vector offsets, vector variances, vector slopes, array[,] int plan) {
    int slots = size(plan[1]) - 3;
    vector[slots] means = rep_vector(0, slots);
    matrix[slots, slots] covariance = rep_matrix(0, slots, slots);
    real deviance = 0;
    for (t in 1:size(plan)) {
      int slot = plan[t, 3];
      vector[slots] slope = slopes[plan[t, 4:]];
      vector[slots] shared = covariance * slope;
      real expected = offsets[plan[t, 1]] + dot_product(slope, means);
      real spread = variances[plan[t, 2]] + dot_product(slope, shared);
      if (slot > 0) {
        means[slot] = expected;
        shared[slot] = spread;
        covariance[:, slot] = shared;
        covariance[slot] = shared';
      } else {
        vector[slots] gain = shared / spread;
        means -= gain * expected;
        covariance -= gain * shared';
        deviance += log(spread) + square(expected) / spread;
      }
    }
    return -deviance / 2;
  }
}
data {
  int<lower=0> N_offsets;  // elements of offsets
  int<lower=0> N;  // rows
  int<lower=0> N_variances;  // elements of variances
  int<lower=0> N_slopes;  // elements of slopes
  int<lower=0> N_events;  // elements of events
  int<lower=0> N_plan;  // elements of plan
  vector[N] depth_term;  // 0 - depth
  array[N] int earlier;  // for lag(0, first = start)
  vector[N_slopes] value;  // c(0, 1, 1)
  array[N_events, N_plan] int plan;
}
parameters {
  real start;
  real<lower=0> tau;
  real<lower=0> sigma;
}
model {
  start ~ normal(12, 2);
  tau ~ exponential(2);
  sigma ~ exponential(2);
  vector[N_offsets] offsets = append_row(depth_term, append_row(rep_vector(0, N), start)[earlier]);
  vector[N_variances] variances = [square(sigma), square(tau)]';
  offsets ~ gaussian_states(variances, value, plan);  // the states are integrated out
}
