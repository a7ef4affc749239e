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
