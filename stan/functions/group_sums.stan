// The sum of x in each group. `members` lists the first of each group, then the second, and rows(x) + 1 for none.
vector group_sums(vector x, array[] int members, int groups) {
  int longest = size(members) %/% groups;
  return to_matrix(append_row(x, 0)[members], groups, longest) * rep_vector(1, longest);
}
