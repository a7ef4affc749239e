// What integrating standard normal effects out adds to a Gaussian likelihood that has them at 0.
// With L * L' their posterior precision: shift is L' times their posterior mean, and pivots is L's diagonal.
real integrated_effects_lpdf(vector shift, vector pivots) {
  return 0.5 * dot_self(shift) - sum(log(pivots));
}
