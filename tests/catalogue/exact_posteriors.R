# The figures of expected.json whose source is this file. Run: Rscript exact_posteriors.R FOLDER_OF_EXAMPLE_DATA
# Nothing here uses MCMC or bcm.
library(mgcv)
set.seed(1)
example <- function(name) read.csv(file.path(commandArgs(TRUE), name), sep = ";")
weighted <- function(values, log_weight, variance = 0 * values) {
  w <- exp(log_weight - max(log_weight)); w <- w / sum(w)
  mean <- drop(values %*% w)
  print(signif(cbind(mean, sd = sqrt(drop(((values - mean)^2 + variance) %*% w))), 6))
}

# Importance sampling from a Student-t around the mode. `natural` takes the free parameters to their own scale.
sampled <- function(log_density, start, natural, n = 4e5) {
  mode <- optim(start, log_density, method = "BFGS", hessian = TRUE, control = list(fnscale = -1, maxit = 1000))
  k <- length(start)
  z <- matrix(rnorm(n * k), k) / rep(sqrt(rchisq(n, 6) / 6), each = k)
  draws <- mode$par + t(chol(solve(-mode$hessian))) %*% z
  weighted(apply(draws, 2, natural), apply(draws, 2, log_density) + (6 + k) / 2 * log1p(colSums(z^2) / 6))
}

d <- subset(example("Howell1.csv"), age >= 18)
x <- d$weight - mean(d$weight)
sampled(function(p) sum(dnorm(d$height, p[1] + exp(p[2]) * x, exp(p[3]), TRUE), dnorm(p[1:2], c(178, 0), c(20, 1), TRUE), p[3]),
        c(150, 0, 2), function(p) c(p[1:2], exp(p[3])))

d <- subset(example("rugged.csv"), !is.na(rgdppc_2000))
y <- log(d$rgdppc_2000) / mean(log(d$rgdppc_2000)); x <- (d$rugged - mean(d$rugged)) / max(d$rugged); g <- 2 - d$cont_africa
sampled(function(p) sum(dt((y - p[g] - p[2 + g] * x) / exp(p[5]), 1 + exp(p[6]), log = TRUE) - p[5], p[5:6], -exp(p[5]),
                        dnorm(p[1:4], c(1, 1, 0, 0), c(.1, .1, .3, .3), TRUE), dgamma(1 + exp(p[6]), 2, 0.1, log = TRUE)),
        c(1, 1, 0, 0, -2, 3), function(p) c(p[1:4], exp(p[5]), 1 + exp(p[6])))

d <- read.csv("../../data/matrix_columns.csv")
X <- cbind(1, as.matrix(d[-1]))
sampled(function(p) sum(dnorm(d$y, X %*% p[1:12], exp(p[13]), TRUE), dnorm(p[1:12], 0, c(2, rep(10, 11)), TRUE), p[13], -exp(p[13])),
        c(1, 5, 1:10, 1), function(p) c(p[1:12], exp(p[13])))

# The smooths, on mgcv's own basis: a grid over tau and sigma, with the Gaussian coefficients integrated out.
d <- subset(example("cherry_blossoms.csv"), !is.na(doy))
rows <- match(c(812, 1016, 1205, 1600, 1800, 1950, 2015), d$year)
for (term in list(s(year), s(year, bs = "bs", k = 19))) {
  smooth <- smoothCon(term, d, absorb.cons = TRUE, diagonal.penalty = TRUE)[[1]]
  Z <- resid(lm(smooth2random(smooth, names(d), type = 2)$rand[[1]] ~ d$year))
  X <- cbind(1, scale(d$year), Z); y <- d$doy - 100; XX <- crossprod(X); Xy <- crossprod(X, y)
  shown <- rbind(diag(ncol(X))[1:2, ], X[rows, ])
  grid <- expand.grid(tau = exp(seq(-4, 8, 0.05)), sigma = seq(5.2, 7, 0.03))
  cells <- mapply(function(tau, sigma) {
    prior_sd <- c(10, 10, rep(tau, ncol(Z)))
    V <- solve(XX / sigma^2 + diag(prior_sd^-2)); m <- V %*% Xy / sigma^2
    evidence <- (determinant(V)$modulus - (sum(y^2) - sum(m * Xy)) / sigma^2) / 2 - sum(log(prior_sd)) - length(y) * log(sigma)
    c(evidence + dt(tau / 5.9, 3, log = TRUE) + log(tau) - sigma,
      tau, sigma, shown %*% m + c(100, 0, rep(100, 7)), 0, 0, rowSums(shown %*% V * shown))
  }, grid$tau, grid$sigma)
  weighted(cells[2:12, ], cells[1, ], cells[13:23, ])  # tau, sigma, a, b, then mu at those years
}
