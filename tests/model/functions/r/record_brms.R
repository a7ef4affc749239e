# Records the matrices and densities that test_against_brms.py expects. Run it in this folder.
suppressMessages({library(brms); library(splines); library(jsonlite)})
i <- 1:120
d <- data.frame(x = round(i^1.5 / 20, 3), y = round(10 * sin(i * 1.7), 3), z = round(cos(i * 0.9) + i / 50, 3), out = 0 + i %% 7)
d$g <- c("a", "b", "b")
rows <- c(1, 9, 30, 47, 66, 88, 101, 120)
at <- c(-3, 0.05, 7.7, 50, 80)

# Signs and rotations aside, a block of columns is told by its products between rows.
smooth <- function(term) {
  s <- standata(reformulate(term, "out"), d)
  blocks <- c(list(s$Xs[, attr(s$Xs, "smcols")[[1]], drop = FALSE]), unname(s[grep("^Zs_1_", names(s))]))
  lapply(blocks, function(B) tcrossprod(B[rows, , drop = FALSE]))
}
terms <- c("s(x)", "s(y, k = 3)", "s(x, bs = 'cr', k = 7)", "s(y, bs = 'cc')", "s(x, bs = 'bs')", "s(z, bs = 'ps')",
           "s(x, y)", "s(x, y, z, k = 25)", "s(x, by = z)", "s(x, by = g)", "t2(x, y)", "t2(x, y, k = c(4, 6), bs = 'tp')",
           "t2(x, y, z, k = 4)", "t2(x, y, bs = 'cc')")
bases <- c("poly(x, 4)", "poly(x, 3, raw = TRUE)", "bs(x)", "bs(x, df = 6)", "bs(x, knots = c(5, 30), degree = 2, intercept = TRUE)",
           "ns(x)", "ns(x, 4)", "ns(x, knots = 20, intercept = TRUE)")
plain <- function(B) unname(B[, , drop = FALSE])
gp <- standata(out ~ gp(x, y, k = 4, c = 1.5, scale = FALSE), d)

eta <- matrix(0.3, 1, 3)
cut <- matrix(c(-1, 0.2, 1.5), 1)
ordinal <- function(family, link) c(getFromNamespace(paste0("d", family), "brms")(1:4, eta, cut, link = link))
write_json(list(
  data = d, rows = rows, at = at,
  smooths = sapply(terms, smooth, simplify = FALSE),
  bases = sapply(bases, function(b) plain(suppressWarnings(predict(eval(str2lang(b), d), at))), simplify = FALSE),
  contrasts = unname(contr.poly(5)),
  gp = tcrossprod(gp$Xgp_1[gp$Jgp_1[rows], ]),
  ordinal = list(
    dordlogit = ordinal("cumulative", "logit"), dordprobit = ordinal("cumulative", "probit"),
    dordcloglog = ordinal("cumulative", "cloglog"), dordcauchit = ordinal("cumulative", "cauchit"),
    dsratio = ordinal("sratio", "logit"), dsratio_probit = ordinal("sratio", "probit"),
    dsratio_cloglog = ordinal("sratio", "cloglog"), dcratio = ordinal("cratio", "logit"),
    dcratio_probit = ordinal("cratio", "probit"), dcratio_cloglog = ordinal("cratio", "cloglog"),
    dacat = ordinal("acat", "logit")
  ),
  densities = list(
    "dskewnorm(1, 2, -3)" = dskew_normal(0.7, 1, 2, -3, log = TRUE),
    "dasymlaplace(1, 2, 0.25)" = dasym_laplace(0.7, 1, 2, 0.25, log = TRUE),
    "dshiftlnorm(0.1, 0.5, 0.2)" = dshifted_lnorm(0.7, 0.1, 0.5, 0.2, log = TRUE),
    "dinvgauss(1, 2)" = dinv_gaussian(0.7, 1, 2, log = TRUE),
    "dfrechet(3, 2)" = dfrechet(0.7, scale = 2, shape = 3, log = TRUE),
    "dvonmises(1, 2)" = dvon_mises(0.7, 1, 2, log = TRUE),
    "dzibeta(0.2, 0.4, 5)" = dzero_inflated_beta(0.7, 2, 3, 0.2, log = TRUE)
  )
), "brms.json", digits = I(10))
