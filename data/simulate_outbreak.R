# Writes outbreak.csv, and prints the posterior of outbreak-sir by quadrature, which its test holds bcm to.
# The system is solved by fixed Runge-Kutta steps of a twentieth of a day, for all the parameters' values at once.
infected <- function(beta, gamma, I0, days, N = 800, h = 0.05) {
  rates <- function(y) cbind(-beta * y[, 1] * y[, 2] / N, (beta * y[, 1] / N - gamma) * y[, 2])
  y <- cbind(N - I0, I0)
  sapply(days, function(day) {
    for (step in seq_len(1 / h)) {
      a <- rates(y); b <- rates(y + h / 2 * a); c <- rates(y + h / 2 * b); d <- rates(y + h * c)
      y <<- y + h / 6 * (a + 2 * b + 2 * c + d)
    }
    y[, 2]
  })
}

set.seed(1)
day <- 1:21
ill <- rpois(length(day), infected(1.2, 0.4, 2, day))
write.csv(data.frame(day, ill), "outbreak.csv", row.names = FALSE, quote = FALSE)

grid <- expand.grid(beta = seq(1.03, 1.37, len = 41), gamma = seq(0.36, 0.44, len = 21), I0 = seq(0.8, 4.4, len = 41))
expected <- with(grid, infected(beta, gamma, I0, day))
height <- colSums(dpois(ill, t(expected), log = TRUE)) +
  with(grid, dlnorm(beta, 0, 1, log = TRUE) + dlnorm(gamma, -1, 1, log = TRUE) + dexp(I0, 0.2, log = TRUE))
weight <- exp(height - max(height)) / sum(exp(height - max(height)))
grid$R0 <- grid$beta / grid$gamma
print(sapply(grid, function(x) c(mean = sum(weight * x), sd = sqrt(sum(weight * x^2) - sum(weight * x)^2))))
