# Records model.matrix, and brms's own design, for random formulas on table.csv. Run from this folder.
# A column is kept as its products with two fixed vectors, which no other column of these data shares.
set.seed(1)
d <- read.csv("table.csv")
d$o <- ordered(d$dose, levels = c("none", "some", "much", "all"))
d$M <- cbind(d$x^2, d$z^2, d$w^2)
atoms <- c(
  "x", "z", "w", "a", "b", "c", "a", "b", "o", "M", "factor(k)", "as.factor(lost)", "ordered(step)", "I(x^2)", "I(z > 2)",
  "log(w)", "scale(z)", "poly(x, 2)", "poly(z, 3, raw = TRUE)", "I(x / 2 - w)", "relevel(factor(a), ref = \"mid\")",
  "factor(a, levels = c(\"mid\", \"low\", \"High\"))", "I(b == \"t 2\")", "splines::ns(w, df = 2)", "sqrt(z + 0.50)"
)
term <- function(depth, pool) {
  if (depth == 0 || runif(1) < 0.15) return(sample(pool, 1))
  operator <- sample(c("+", "+", "+", "*", "*", ":", ":", "/", "-", "%in%", "^"), 1)
  if (operator == "^") return(sprintf("(%s + %s)^%d", term(depth - 1, pool), term(depth - 1, pool), sample(2:3, 1)))
  sides <- replicate(2, sprintf(if (runif(1) < 0.5) "(%s)" else "%s", term(depth - 1, pool)))
  paste(sides[1], operator, sides[2])
}
probes <- cbind(sin(seq_len(nrow(d))), sqrt(seq_len(nrow(d))))
kept <- function(X) {
  X <- X[, !colnames(X) %in% c("(Intercept)", "Intercept"), drop = FALSE]
  list(names = I(sub("splines::", "", brms:::rename(colnames(X)), fixed = TRUE)), products = signif(unname(crossprod(X, probes)), 10))
}
lines <- character()
while (length(lines) < 260) {
  text <- paste0("y ~ ", sample(c("", "", "", "0 + ", "-1 + ", "1 + "), 1), term(sample(1:3, 1), sample(atoms, 4)), sample(c(rep("", 8), " - 1", " + 0", " + 1"), 1))
  X <- tryCatch(model.matrix(as.formula(text), d), error = function(e) NULL)
  if (is.null(X) || ncol(X) < 2 || ncol(X) > 30) next
  answer <- list(formula = text, intercept = "(Intercept)" %in% colnames(X), full_rank = qr(X)$rank == ncol(X), lm = kept(X))
  of_brms <- kept(brms::standata(as.formula(text), d)$X)
  if (!identical(of_brms, answer$lm)) answer$brm <- of_brms
  lines <- c(lines, jsonlite::toJSON(answer, auto_unbox = TRUE, digits = NA))
}
writeLines(lines, "designs.jsonl")
