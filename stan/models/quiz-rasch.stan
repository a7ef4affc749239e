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
  vector[N_person] ability_z;
  vector[N_question] difficulty;
}
model {
  ability_z ~ normal(0, 1);  // non-centred: this gives ability its prior
  difficulty ~ normal(0, 1.5);
  spread ~ exponential(1);
  vector[N_person] ability = spread * ability_z;
  right ~ bernoulli_logit(ability[person] - difficulty[question]);  // inv_logit is part of this density
}
