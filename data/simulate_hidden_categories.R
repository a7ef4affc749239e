# Makes fish.csv and foraging.csv, and prints the posteriors of their example models, found without MCMC or bcm.
set.seed(7)
older <- runif(250) < 0.35
fish <- data.frame(length = round(rnorm(250, ifelse(older, 21, 13), ifelse(older, 3, 1.8)), 1))
write.csv(fish, "fish.csv", row.names = FALSE)

hours <- c(ada = 70, bo = 45, cy = 60)
foraging <- do.call(rbind, lapply(names(hours), function(seal) {
  active <- Reduce(function(was, u) u < c(0.15, 0.75)[was + 1], runif(hours[seal] - 1), runif(1) < 0.5, accumulate = TRUE)
  data.frame(seal, hour = seq_along(active), dives = rpois(length(active), ifelse(active, 6, 1)))
}))
write.csv(foraging, "foraging.csv", row.names = FALSE, quote = FALSE)

# Importance sampling from a Student-t around the mode. `natural` takes the free parameters to their own scale.
posterior <- function(log_density, start, natural, n = 1e5) {
  mode <- optim(start, log_density, method = "BFGS", hessian = TRUE, control = list(fnscale = -1))
  k <- length(start)
  t <- matrix(rnorm(n * k), k) / rep(sqrt(rchisq(n, 6) / 6), each = k)
  free <- mode$par + t(chol(solve(-mode$hessian))) %*% t
  log_weight <- apply(free, 2, log_density) + (6 + k) / 2 * log1p(colSums(t^2) / 6)
  weight <- proportions(exp(replace(log_weight, is.na(log_weight), -Inf) - mode$value))
  values <- apply(free, 2, natural)[, weight > 0]
  mean <- drop(values %*% weight[weight > 0])
  print(signif(cbind(mean, sd = sqrt(drop((values - mean)^2 %*% weight[weight > 0]))), 4))
}

cohorts <- function(u) c(mu1 = u[1], mu2 = u[2], sigma1 = exp(u[3]), sigma2 = exp(u[4]), share1 = plogis(u[5]))
posterior(function(u) {
  v <- cohorts(u)
  likelihood <- sum(log(v[5] * dnorm(fish$length, v[1], v[3]) + (1 - v[5]) * dnorm(fish$length, v[2], v[4])))
  prior <- sum(dnorm(v[1:2], 15, 10, TRUE), dexp(v[3:4], 0.5, TRUE), dbeta(v[5], 2, 2, TRUE), log(v[1] < v[2]))
  likelihood + prior + u[3] + u[4] + log(v[5] * (1 - v[5]))
}, c(13, 21, 0.5, 1, 0.5), cohorts)

states <- function(u) c(rate1 = exp(u[1]), rate2 = exp(u[2]), Gamma11 = plogis(u[3]), Gamma22 = plogis(u[4]))
posterior(function(u) {
  v <- states(u)
  Gamma <- rbind(c(v[3], 1 - v[3]), c(1 - v[4], v[4]))
  emitted <- cbind(dpois(foraging$dives, v[1]), dpois(foraging$dives, v[2]))
  likelihood <- 0
  for (i in seq_len(nrow(foraging))) {
    belief <- (if (foraging$hour[i] == 1) c(0.5, 0.5) else drop(belief %*% Gamma)) * emitted[i, ]
    likelihood <- likelihood + log(sum(belief))
    belief <- belief / sum(belief)
  }
  likelihood + sum(dexp(v[1:2], 0.2, TRUE), log(v[1] < v[2]), u[1:2], log(v[3:4] * (1 - v[3:4])))
}, c(0, 1.8, 1.5, 1), states, n = 3e4)
