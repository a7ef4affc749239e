// Seals that switch between resting and foraging, seen only through their dives
functions {
  // The forward algorithm: the log density of all that a hidden Markov chain emits, summed over its paths.
  // `order` lists the rows series by series, and `step` counts from 0 along each.
  real hidden_chain(matrix log_emissions, matrix Gamma, vector start, array[] int order, array[] int step) {
    int K = cols(log_emissions);
    vector[size(order)] peak = log_emissions[:, 1];
    for (k in 2:K) {
      peak = fmax(peak, log_emissions[:, k]);
    }
    matrix[K, size(order)] emissions = exp(log_emissions - rep_matrix(peak, K))[order]';
    matrix[K, K] onward = Gamma';
    vector[size(order)] total;
    vector[K] belief;
    for (t in 1:size(order)) {
      if (step[t] == 0) {
        belief = start .* emissions[:, t];
      } else {
        belief = (onward * (belief / total[t - 1])) .* emissions[:, t];
      }
      total[t] = sum(belief);
    }
    return sum(peak) + sum(log(total));
  }
  // A matrix with one of the vectors in each row.
  matrix stacked_rows(array[] vector x) {
    matrix[size(x), rows(x[1])] stacked;
    for (i in 1:size(x)) {
      stacked[i] = x[i]';
    }
    return stacked;
  }
}
data {
  int<lower=0> K;  // element
  int<lower=0> N;  // rows
  vector[N] known_term;
  vector[N] times;
  vector[N] known_term_2;
  vector[N] times_2;
  vector[K] value;  // equal_chances(1)
  array[N] int order;
  array[N] int step;
}
parameters {
  positive_ordered[K] rate;
  array[K] simplex[K] Gamma;
}
model {
  for (i in 1:K) {
    Gamma[i] ~ dirichlet(rep_vector(1, K));
  }
  rate ~ exponential(0.2);
  vector[N] lp_state1 = -rate[1] + known_term + times * log(rate[1] + 1e-300);
  vector[N] lp_state2 = -rate[2] + known_term_2 + times_2 * log(rate[2] + 1e-300);
  target += hidden_chain(append_col(lp_state1, lp_state2), stacked_rows(Gamma), value, order, step);  // summed over state
}
