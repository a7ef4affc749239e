# Records survival.json: Rscript survival.R, in this folder.
library(survival)
set.seed(4)
n <- 60
true <- ceiling(rweibull(n, 1.4, 20)); limit <- ceiling(runif(n, 5, 45))
time <- pmin(true, limit); event <- true <= limit
entry <- floor(time * runif(n, 0, 0.6) * rbinom(n, 1, 0.5)); weight <- round(runif(n, 0.5, 3), 1)
low <- ifelse(true > 35, 35, pmax(true - sample(0:6, n, TRUE), 0))
high <- ifelse(true > 35, NA, ifelse(low == true, true, true + sample(0:4, n, TRUE)))
at <- 0:30
read <- function(fit) summary(fit, times = at, extend = TRUE)
plain <- read(survfit(Surv(time, event) ~ 1))
edges <- c(0, 8, 15, 45)
years <- pyears(Surv(time - entry, event) ~ tcut(entry, edges), scale = 1)
jsonlite::write_json(list(
  time = time, event = event, entry = entry, weight = weight, low = low, high = high, at = at, edges = edges,
  plain = plain$surv, at_risk = plain$n.risk, rates = as.vector(years$event / years$pyears),
  late = read(survfit(Surv(entry, time, event) ~ 1, weights = weight))$surv,
  bracketed = read(survfit(Surv(ifelse(low == 0, NA, low), high, type = "interval2") ~ 1))$surv
), "survival.json", digits = 8, na = "null")
