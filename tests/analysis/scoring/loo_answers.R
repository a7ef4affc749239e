# Writes loo_answers.json, from the log-likelihoods that test_against_loo.py makes too. Run it in this folder.
log_lik <- function(draws, y) outer(0.5 * qnorm((seq_len(draws) - 0.5) / draws), y, function(m, y) dnorm(y, m, 1, log = TRUE))
y <- c(0.1, -0.7, 1.5, -2.2, 3, 4.5, -6, 9)
answers <- lapply(c(`100` = 100, `400` = 400, `4000` = 4000), function(draws) {
  terms <- log_lik(draws, y)
  psis <- suppressWarnings(loo::loo(terms, r_eff = 1))
  waic <- suppressWarnings(loo::waic(terms))
  list(
    elpd_loo = psis$pointwise[, "elpd_loo"], p_loo = psis$pointwise[, "p_loo"], k = psis$diagnostics$pareto_k,
    looic = psis$estimates["looic", ], bad_k = length(loo::pareto_k_ids(psis)),
    waic = waic$estimates["waic", ], p_waic = waic$pointwise[, "p_waic"]
  )
})
jsonlite::write_json(c(list(y = y), answers), "loo_answers.json", digits = 8, pretty = TRUE, auto_unbox = TRUE)
