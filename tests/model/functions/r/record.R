# Writes table.rds, and R's answer to each line of cases.txt to answers.json.
# Run it in this folder: LC_ALL=C.UTF-8 Rscript record.R

icuSetCollate(locale = "en_US")

d <- data.frame(
  x = c(0.5, 1.5, 2.5, -0.5, 0.15, -2.675, 0, 7, 1234.567, 0.1),
  y = c(2, -3, 0.1, 0.25, 10, 4, 0, -0.2, 3, 1),
  gappy = c(3.5, NA, -1, 0, 0.35, NA, 12, 2.45, 8, 1),
  wild = c(Inf, -Inf, 1e300, -1e300, 1e-300, 0, NA, -1, 2^53, 1),
  p = c(0, 1, 0.5, 1e-12, 1 - 1e-12, 0.15, NA, 0.975, -0.1, 1.1),
  tenths = c(0.1, 0.2, 0.3, 0.1, 0.2, 0.3, 0.2, 0.3, 0.1, 0.2),
  flat = rep(0.3, 10),
  n = c(3L, 1L, 2L, 10L, 3L, 200L, 1L, 2L, 5L, 100000L),
  flag = c(TRUE, FALSE, NA, TRUE, TRUE, FALSE, FALSE, NA, TRUE, FALSE),
  word = c("pear", "Apple", "apple", "fig", NA, "Pear", "\u00e9clair", "fig", "zest", "Zest"),
  code = c("p10", "p2", "P1", "_a", "a b", "a-b", "ab", "1st", "p2", "\u00c5s"),
  numeral = c("5", "10", "200", "5", NA, "-1.5", "1e3", "10", "0.25", "7"),
  size = factor(c("mid", "low", "top", "low", NA, "top", "mid", "low", "top", "mid"), c("top", "mid", "low")),
  dose = factor(c(0.5, 2, 10, 0.25, 2, 10, 0.5, NA, 0.25, 2)),
  spare = factor(c("c", "a", "c", "d", "a", "d", "c", "a", "a", "d"), c("d", "b", "c", "a")),
  grade = ordered(c("fair", "good", "poor", "good", "fair", NA, "poor", "good", "fair", "poor"), c("poor", "fair", "good")),
  day = as.Date("2020-02-27") + c(0, 1, 2, 3, NA, 400, -20000, 3, 30, 7)
)
values <- c(as.list(d), list(
  X = cbind(d$x, d$y, d$tenths),
  G = cbind(d$gappy, d$y),
  W = rbind(d$y, d$tenths, d$x),
  S = matrix(c(2, -1, 0.5, 7, 3, 1, 0, 4, 9), 3)
))
saveRDS(values, "table.rds", version = 2)

# The functions of rethinking and dplyr, by what their manuals say.
borrowed <- list(
  standardize = function(x) drop(scale(x)),
  center = function(x) drop(scale(x, scale = FALSE)),
  normalize = function(x) (x - min(x, na.rm = TRUE)) / diff(range(x, na.rm = TRUE)),
  logistic = plogis,
  inv_logit = plogis,
  logit = qlogis,
  softmax = function(...) if (...length() == 1) proportions(exp(..1)) else proportions(exp(cbind(...)), 1),
  coerce_index = function(x) as.integer(factor(x)),
  if_else = function(condition, true, false) ifelse(condition, true, false),
  lag = function(x, k = 1, first = NA) c(rep(first, k), head(x, -k)),
  row_number = function() seq_len(nrow(d))
)

# A spec's summaries ignore missing cells unless told otherwise.
summaries <- c("mean", "sum", "min", "max", "median", "sd", "var", "quantile")
ignoring <- sapply(summaries, function(name) function(..., na.rm = TRUE) match.fun(name)(..., na.rm = na.rm))

as_json <- function(value) {
  if (is.factor(value) || is.character(value)) {
    cells <- ifelse(is.na(value), "null", paste0('"', value, '"'))
  } else {
    numbers <- as.numeric(value)
    short <- sprintf("%.15g", numbers)
    exact <- ifelse(vapply(short, function(text) is.finite(suppressWarnings(as.numeric(text))), NA), short, "0")
    exact <- jsonlite::fromJSON(paste0("[", paste(exact, collapse = ","), "]")) == numbers
    cells <- sub("Inf", "Infinity", ifelse(exact, short, sprintf("%.17g", numbers)))
    cells[is.na(numbers)] <- "null"
  }
  listed <- function(parts) paste0("[", paste(parts, collapse = ","), "]")
  if (is.matrix(value)) listed(apply(matrix(cells, nrow(value)), 1, listed)) else listed(cells)
}

answer <- function(case) {
  value <- try(suppressWarnings(eval(str2lang(case), c(values, borrowed, ignoring, list(d = d, bs = splines::bs, ns = splines::ns)))), silent = TRUE)
  if (inherits(value, "try-error")) "null" else as_json(value)
}

lines <- readLines("cases.txt", encoding = "UTF-8")
cases <- trimws(sub("#.*", "", lines))
cases <- unique(cases[nzchar(cases)])
quoted <- function(texts) vapply(texts, jsonlite::toJSON, "", auto_unbox = TRUE)
known <- sort(c(ls(baseenv()), getNamespaceExports("stats"), getNamespaceExports("splines"), names(borrowed)))
writeLines(c(
  sprintf('{"version":%s,', quoted(R.version.string)),
  sprintf('"names":%s,', quoted(paste(known, collapse = " "))),
  '"answers":{',
  paste0(quoted(cases), ":", vapply(cases, answer, ""), collapse = ",\n"),
  "}}"
), "answers.json", useBytes = TRUE)
