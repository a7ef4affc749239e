// log(Phi(x)). Phi underflows below -37.5, so from -35 on it is taken to fall as its density over sqrt(x^2 + 2),
// which is right to 1e-6.
real log_Phi(real x) {
  real far = square(fmin(x, -35)) + 2;
  return log(Phi(fmax(x, -35))) - (far - 1227 + log(far / 1227)) / 2;
}

vector log_Phi(vector x) {
  vector[rows(x)] far = square(fmin(x, -35)) + 2;
  return log(Phi(fmax(x, -35))) - (far - 1227 + log(far / 1227)) / 2;
}

matrix log_Phi(matrix x) {
  matrix[rows(x), cols(x)] far = square(fmin(x, -35)) + 2;
  return log(Phi(fmax(x, -35))) - (far - 1227 + log(far / 1227)) / 2;
}
