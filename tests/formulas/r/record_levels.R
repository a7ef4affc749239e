# Records model.matrix for terms that make their own levels, as record_designs.R does. Run from this folder.
d <- read.csv("table.csv")
probes <- function(n) cbind(sin(seq_len(n)), sqrt(seq_len(n)))
terms <- c(
  'factor(k, labels = c("two", "four", "ten"))', 'factor(k, c(10, 2, 4), c("ten", "two", "four")) * x',
  'factor(a, levels = c("mid", "low", "High"), labels = c("m", "out", "out"))', 'factor(b, labels = 2:1)',
  'ordered(k, labels = c("z", "y", "x"))', 'factor(z > 2, labels = c("short", "tall"))',
  'factor(ordered(k), labels = c("z", "y", "x"))', 'relevel(factor(k, labels = c("u", "v", "w")), "w")',
  'factor(k, levels = c(2, 3, 4, 10), labels = c("a", "b", "c", "d"))',
  "factor(ordered(k), ordered = FALSE)", "droplevels(factor(k, levels = c(10, 3, 2, 4)))", "droplevels(ordered(k))",
  "cut(x, 3)", "cut(x * 1000, 4, dig.lab = 2)", "cut(x / 10000 + 1, 3)", "0 + cut(h, 2)", "cut(k, 4)", "cut(z, 3, right = FALSE)",
  "cut(x, c(-Inf, 0, 1.5, Inf))", "cut(h, breaks = c(Inf, 2, 0))", "cut(k, c(2, 4, 10), include.lowest = TRUE)",
  "cut(k, c(2, 4, 10), right = FALSE, include.lowest = TRUE)", 'cut(z, 3, labels = c("lo", "mid", "hi")):w',
  'cut(z, c(-9, 2, 3, 99), c("lo", "mid", "hi"), ordered_result = TRUE)', "cut(z, 5, labels = FALSE)",
  "cut(x, quantile(x, c(0, 0.3, 0.5, 1)), include.lowest = TRUE)", "cut(z, 3) + gappy", "cut(gappy, 4)", "cut(scale(x), 3) + gappy",
  "cut(w, quantile(w, 0:4/4), include.lowest = TRUE) + gappy", "cut(x, c(min(x), median(x), max(x)), include.lowest = TRUE) + gappy"
)
answer <- function(term) {
  X <- model.matrix(as.formula(text <- paste("y ~", term)), model.frame(as.formula(paste("y ~", term)), d, drop.unused.levels = TRUE))
  slopes <- X[, colnames(X) != "(Intercept)", drop = FALSE]
  kept <- list(names = I(brms:::rename(colnames(slopes))), products = signif(unname(crossprod(slopes, probes(nrow(X)))), 10))
  jsonlite::toJSON(list(formula = text, intercept = ncol(X) > ncol(slopes), full_rank = TRUE, lm = kept), auto_unbox = TRUE, digits = NA)
}
writeLines(sapply(terms, answer), "levels.jsonl")
