# Rscript average_effects.R prepare DATA DRAWS: saves a brms fit that holds bcm's draws, so that nothing is compiled.
# Rscript average_effects.R effect TERM: marginaleffects' average effect from that fit, as effect.csv.
arguments <- commandArgs(trailingOnly = TRUE)

if (arguments[1] == "prepare") {
  fit <- brms::brm(y ~ ., read.csv(arguments[2]), brms::bernoulli(), empty = TRUE)
  draws <- read.csv(arguments[3])[c("a", paste0("b", 1:10))]
  names(draws) <- c("b_Intercept", paste0("b_x", 1:10))
  count <- nrow(draws)
  fit$fit <- new(getClass("stanfit", where = asNamespace("rstan")), mode = 0L, sim = list(
    samples = list(draws), chains = 1, iter = count, warmup = 0, warmup2 = 0, thin = 1, n_save = count,
    permutation = list(seq_len(count)), pars_oi = names(draws), fnames_oi = names(draws), n_flatnames = ncol(draws),
    dims_oi = lapply(draws, function(each) integer())
  ))
  saveRDS(fit, "brms.rds")
} else {
  options(marginaleffects_posterior_center = "mean")
  found <- marginaleffects::avg_slopes(readRDS("brms.rds"), variables = arguments[2])
  write.csv(as.data.frame(found), "effect.csv")
}
