# Rscript point_estimate.R PEER DATA FORMULA FAMILY: one fit with default settings, and its table of coefficients.
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
d <- read.csv(arguments[2], stringsAsFactors = TRUE)
formula <- as.formula(arguments[3])
family <- arguments[4]

fit <- switch(peer,
  glm = glm(formula, family, d),
  lme4 = switch(family,
    gaussian = lme4::lmer(formula, d),
    nbinom2 = lme4::glmer.nb(formula, d),
    lme4::glmer(formula, d, family)
  ),
  glmmTMB = glmmTMB::glmmTMB(formula, d, get(family, asNamespace("glmmTMB"))),
  clmm = ordinal::clmm(formula, transform(d, y = ordered(y)))
)
print(coef(summary(fit)))
