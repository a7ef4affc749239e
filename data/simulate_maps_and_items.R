# Writes districts.csv, district_map.csv and quiz.csv, and prints posteriors by importance sampling for their tests.
set.seed(1)
summarised <- function(draws, height) {
  weight <- exp(height - max(height)) / sum(exp(height - max(height)))
  print(c(effective = 1 / sum(weight^2)))
  print(apply(draws, 2, function(x) c(mean = sum(weight * x), sd = sqrt(sum(weight * x^2) - sum(weight * x)^2))))
}

# Sixteen districts on a grid. Under a normal outcome, the effects are integrated out by their covariance.
place <- expand.grid(east = 1:4, north = 1:4)
district <- paste0(LETTERS[place$east], place$north)
W <- 1 * (as.matrix(dist(place)) == 1)
dimnames(W) <- list(district, district)
covariance <- MASS::ginv(diag(rowSums(W)) - W)
at <- rep(1:16, each = 3)
yield <- round(5 + 0.8 * MASS::mvrnorm(1, rep(0, 16), covariance)[at] + rnorm(48, 0, 0.5), 2)
write.csv(W, "district_map.csv", quote = FALSE)
write.csv(data.frame(district = district[at], yield), "districts.csv", row.names = FALSE, quote = FALSE)
draws <- cbind(a = runif(40000, 4.6, 5.4), tau = runif(40000, 0.1, 2.2), sigma = runif(40000, 0.25, 0.9))
summarised(draws, apply(draws, 1, function(p) {
  root <- chol(p["tau"]^2 * covariance[at, at] + diag(p["sigma"]^2, 48))
  -sum(log(diag(root))) - sum(backsolve(root, yield - p["a"], transpose = TRUE)^2) / 2 +
    dnorm(p["a"], 5, 2, log = TRUE) - p["tau"] - p["sigma"]
}))

# Sixty people and four questions, with a few answers missing. Each ability is integrated out on a grid.
Y <- 1 * (matrix(runif(240), 60) < plogis(outer(rnorm(60, 0, 1.5), c(-1, -0.3, 0.4, 1), "-")))
Y[sample(240, 8)] <- NA
colnames(Y) <- paste0("q", 1:4)
write.csv(data.frame(person = 1:60, Y), "quiz.csv", row.names = FALSE, quote = FALSE)
z <- seq(-5, 5, by = 0.25)
centre <- -1.4 * qlogis(colMeans(Y, na.rm = TRUE))
draws <- cbind(matrix(rnorm(160000, centre, 0.55), ncol = 4, byrow = TRUE), spread = runif(40000, 0.1, 3.2))
right <- 1 * (!is.na(Y) & Y == 1)
wrong <- 1 * (!is.na(Y) & Y == 0)
summarised(draws, apply(draws, 1, function(p) {
  odds <- outer(-p[1:4], p[5] * z, "+")
  sum(log(exp(right %*% plogis(odds, log = TRUE) + wrong %*% plogis(-odds, log = TRUE)) %*% dnorm(z))) +
    sum(dnorm(p[1:4], 0, 1.5, log = TRUE) - dnorm(p[1:4], centre, 0.55, log = TRUE)) - p[5]
}))
