// Each element of x times each of y.
matrix outer(vector x, vector y) {
  return x * y';
}
