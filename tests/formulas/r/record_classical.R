# Records the estimates of lm, glm, lme4, glmmTMB and ordinal on table.csv, under brms's names. Run from this folder.
suppressMessages({library(lme4); library(glmmTMB); library(ordinal); library(MASS)})
d <- read.csv("table.csv")
d$o <- ordered(d$dose, levels = c("none", "some", "much", "all"))
d$group <- d$n * 100 + d$k
calls <- c(
  'lm(y ~ x * a + gappy, data = d)',
  'lm(y ~ x, data = d, weights = w, subset = z > 1.5, offset = 2 * z)',
  'lm(I(1000 + y) ~ 0 + a + I(x + 50), d)',
  'lm(y ~ I(x + 1990) + I((x + 1990)^2 / 1000), d)',
  'glm(factor(yes) ~ x + b, binomial, d)',
  'glm(cbind(hits, n - hits) ~ x, family = binomial(link = "probit"), data = d)',
  'glm(hits / n ~ x, family = "binomial", data = d, weights = n)',
  'glm(count ~ z + offset(log(w)), family = poisson, data = d, weights = h)',
  'glm(pos ~ z, family = Gamma(link = "log"), data = d)',
  'glm.nb(count ~ z, data = d)',
  'lmer(y2 ~ x + (1 | k:b), data = d, REML = TRUE)',
  'glmer(count ~ z + (x || t), data = d, family = poisson)',
  'glmer.nb(count ~ z + (1 | t), data = d)',
  'glmmTMB(count ~ z, data = d, ziformula = ~1, family = poisson)',
  'glmmTMB(y ~ x, data = d, dispformula = ~z)',
  'glmmTMB(y ~ x, data = d, weights = h)',
  'glmmTMB(count ~ x + offset(log(w)), data = d, ziformula = ~., family = poisson)',
  'stats::lm(y ~ factor(x > 1) + relevel(factor(k), 2), d)',
  'clm(o ~ x + b, data = d, link = "probit")',
  'clmm(factor(pmin(hits, 3)) ~ z + (1 | group), data = d)'
)
record <- function(call) {
  table <- coef(summary(suppressMessages(suppressWarnings(eval(str2lang(call))))))
  if (is.list(table)) {
    for (part in c("zi", "disp")) if (length(table[[part]])) rownames(table[[part]]) <- paste0(if (part == "zi") "zi_" else "sigma_", rownames(table[[part]]))
    table <- do.call(rbind, table)
  }
  names <- brms:::rename(rownames(table))
  is_threshold <- grepl("|", names, fixed = TRUE)
  names[is_threshold] <- sprintf("Intercept[%d]", seq_len(sum(is_threshold)))
  jsonlite::toJSON(list(call = call, names = paste0("b_", names), estimate = table[, 1], se = table[, 2]), auto_unbox = TRUE, digits = I(8))
}
writeLines(sapply(calls, record), "classical.jsonl")
