// Neighbours differ by a normal of precision w. Each row of parts sums one connected part to a standard normal.
real icar_lpdf(vector z, array[] int first, array[] int second, vector w, matrix parts) {
  return -0.5 * (dot_product(w, square(z[first] - z[second])) + dot_self(parts * z));
}
