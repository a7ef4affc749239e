// People's abilities and questions' difficulties, from a matrix of answers
data {
  int<lower=0> N_person;  // levels of person
  int<lower=0> N_question;  // levels of question
  int<lower=0> N;  // rows
  array[N] int right;
  array[N] int<lower=1, upper=N_person> person;
  array[N] int<lower=1, upper=N_question> question;
}
parameters {
  real<lower=0> spread;
  vector[N_person] ability;
  vector[N_question] difficulty;
}
model {
  ability ~ normal(0, spread);
  difficulty ~ normal(0, 1.5);
  spread ~ exponential(1);
  vector[N] p = inv_logit(ability[person] - difficulty[question]);
  right ~ bernoulli(p);
}
