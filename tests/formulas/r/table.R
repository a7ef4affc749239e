# The made-up table on which R's answers are recorded. Run from this folder.
set.seed(16)
n <- 96
pick <- function(levels) sample(rep(levels, length.out = n))
d <- data.frame(
  x = round(rnorm(n, 1), 2), z = round(runif(n, 1, 4), 2), w = round(rexp(n) + 0.2, 2),
  a = pick(c("low", "High", "mid")), b = pick(c("t-1", "t 2")), c = pick(c("10", "9b", "_x", "Z")),
  k = pick(c(2, 4, 10)), dose = pick(c("none", "some", "much", "all")), step = pick(2:6),
  g = rep(sprintf("s%d", 1:8), each = 12), h = pick(1:4), t = rep(c(1:10, 12, 15), 8), n = pick(5:9)
)
d <- transform(d,
  y = round(10 + 6 * x + rnorm(n, 0, 4), 2), y2 = round(z - x + rnorm(n), 2), pos = round(rgamma(n, 3, 1 / z) + 0.3, 2),
  count = rnbinom(n, mu = 2 * z, size = 1), hits = rbinom(n, d$n, 0.3), yes = pick(c("no", "yes")),
  share = round(rbeta(n, 3, 4), 3), rating = pick(1:4), angle = round(runif(n, -2, 2), 2), err = round(runif(n, 0.3, 1), 2),
  side = pick(c("none", "right", "left", "interval", "none")), lost = pick(c(0, 0, 1))
)
d <- transform(d,
  top = ifelse(side == "interval", pos + 1, NA), zeros = pos * (hits > 1), edge = ifelse(hits == 0, 0, ifelse(hits > 4, 1, share)),
  gappy = replace(round(z + rnorm(n), 2), c(3, 20, 41), NA)
)
write.csv(d[sample(n), ], "table.csv", row.names = FALSE, quote = FALSE)
