# Writes lake.csv, and prints the reference values of tests/catalogue/test_time_series.py by quadrature.
set.seed(15)
n <- 120
level <- 12 + cumsum(rnorm(n, 0, 0.15))
months <- seq(as.Date("2011-01-01"), by = "month", length.out = n)
lake <- data.frame(month = months, depth = round(rnorm(n, level, 0.3), 2))
write.csv(lake, "lake.csv", row.names = FALSE, quote = FALSE)
y <- lake$depth

moments <- function(log_density, mean, variance = 0) {
  w <- exp(log_density - max(log_density))
  w <- w / sum(w)
  signif(c(sum(w * mean), sqrt(sum(w * (variance + mean^2)) - sum(w * mean)^2)), 4)
}

# lake-level: the depths are jointly normal, with covariance 2^2 + tau^2 min(s, t) + sigma^2 I.
grid <- expand.grid(sigma = seq(0.15, 0.5, 0.01), tau = seq(0.02, 0.4, 0.01))
found <- t(mapply(function(sigma, tau) {
  among <- 4 + tau^2 * outer(1:n, 1:n, pmin)
  root <- chol(among + diag(sigma^2, n))
  z <- backsolve(root, cbind(y - 12, among[, n]), transpose = TRUE)
  c(-sum(z[, 1]^2) / 2 - sum(log(diag(root))) - 2 * (sigma + tau), 12 + sum(z[, 1] * z[, 2]), among[n, n] - sum(z[, 2]^2))
}, grid$sigma, grid$tau))
print(rbind(
  sigma = moments(found[, 1], grid$sigma), tau = moments(found[, 1], grid$tau),
  `level[120]` = moments(found[, 1], found[, 2], found[, 3]),
  `12 ahead` = moments(found[, 1], found[, 2], found[, 3] + 12 * grid$tau^2 + grid$sigma^2)
))

# lake-moving-average: the errors are a recursive filter of the changes.
grid <- expand.grid(theta = seq(-0.995, 0.995, 0.01), sigma = seq(0.2, 0.7, 0.01))
found <- mapply(function(theta, sigma) {
  sum(dnorm(stats::filter(diff(y), -theta, "recursive"), 0, sigma, log = TRUE)) - 2 * sigma
}, grid$theta, grid$sigma)
print(rbind(theta = moments(found, grid$theta), sigma = moments(found, grid$sigma)))
