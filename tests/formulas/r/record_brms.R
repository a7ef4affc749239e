# Records, for each call of calls.txt, the log density of brms's own program at three points. Run from this folder.
# brms's parameters are standard normal scores and Cholesky factors. The density is kept as that of the effects and
# correlations themselves, which are a spec's parameters. A curve is kept by what it adds to each row.
suppressMessages(library(brms))
d <- read.csv("table.csv")
d$o <- ordered(d$dose, levels = c("none", "some", "much", "all"))
A <- 0.5^abs(outer(1:8, 1:8, "-"))
dimnames(A) <- rep(list(sprintf("s%d", 1:8)), 2)
write.csv(A, "kinship.csv", quote = FALSE)
calls <- readLines("calls.txt")
dir.create(folder <- tempfile())
path <- function(i, suffix) file.path(folder, paste0(i, suffix))

# The model block is repeated among the generated quantities, where its sum has no Jacobian in it.
with_total <- function(code) {
  body <- gsub("target +=", "total +=", sub("(?s).*\nmodel \\{(.*)\ngenerated quantities.*", "\\1", code, perl = TRUE), fixed = TRUE)
  paste0(sub("\\}\\s*$", "", code), "real total = 0;\n{", body, "\n}\n")
}
models <- lapply(seq_along(calls), function(i) {
  model <- suppressWarnings(suppressMessages(eval(str2lang(sprintf("brm(%s, data = d, empty = TRUE, save_pars = save_pars(all = TRUE, latent = TRUE))", calls[i])))))
  data <- unclass(standata(model))
  writeLines(with_total(stancode(model)), path(i, ".stan"))
  boxed <- lapply(data, function(x) if (is.null(dim(x)) && length(x) == 1) jsonlite::unbox(x) else unclass(x))
  writeLines(gsub('"(-?)Inf"', "\\1Infinity", jsonlite::toJSON(boxed, digits = NA)), path(i, ".data"))
  list(fit = model, data = data)
})
stopifnot(system2("python", c("evaluate.py", folder)) == 0)

brms_names <- function(model, pars) {
  frame <- brms:::brmsframe(brmsterms(model$formula), data = model$data)
  changes <- c(brms:::rename_predictor(frame, pars = pars, prior = model$prior), brms:::rename_re(frame, pars = pars), brms:::rename_Xme(frame, pars = pars))
  for (change in changes) pars[change$pos] <- change$fnames[seq_along(pars[change$pos])]
  pars
}
record <- function(i) {
  draws <- jsonlite::fromJSON(path(i, ".json"))
  data <- models[[i]]$data
  all <- function(name) do.call(rbind, draws[names(draws) == name | startsWith(names(draws), paste0(name, "["))])
  like <- function(pattern) grep(pattern, unique(sub("\\[.*", "", names(draws))), value = TRUE)
  total <- draws$total
  curves <- list()
  for (L in like("^(L_\\d+|Lme_\\d+|Lrescor)$")) {
    K <- sqrt(nrow(all(L)))
    logs <- log(all(L)[seq(1, K^2, by = K + 1), ])
    count <- if (L == "Lrescor") 0 else if (startsWith(L, "Lme")) data$N else data[[sub("L", "N", L)]]
    total <- total - colSums((K - 1:K + count) * logs)
  }
  for (sd in like("^sd_\\d+$")) total <- total - data[[sub("sd", "N", sd)]] * colSums(log(all(sd)))
  for (sd in like("^sdme_\\d+$")) total <- total - data$N * colSums(log(all(sd)))
  for (s in like("^s_\\d+_\\d+$")) {
    total <- total - colSums(log(all(s) / all(paste0("z", s))))
    curves <- c(curves, list(data[[paste0("Z", s)]] %*% all(s)))
  }
  if (length(like("^bs$"))) curves <- c(curves, list(data$Xs %*% all("bs")))
  if (length(like("^zgp_1$"))) {
    f <- sapply(1:3, function(j) {
      sdgp <- all("sdgp_1")[, j]
      lscale <- all("lscale_1")[, j]
      root <- if (is.null(data$slambda_1)) {
        t(chol(sdgp^2 * exp(-as.matrix(dist(data$Xgp_1))^2 / (2 * lscale^2))))
      } else {
        diag(sqrt(drop(brms:::spd_gp(data$slambda_1, sdgp, matrix(lscale), cov = if (grepl("matern32", calls[i])) "matern32" else "exp_quad"))))
      }
      total[j] <<- total[j] - sum(log(diag(root)))
      values <- root %*% all("zgp_1")[, j]
      (if (is.null(data$slambda_1)) values else data$Xgp_1 %*% values)[if (is.null(data$Jgp_1)) TRUE else data$Jgp_1]
    })
    curves <- c(curves, list(f))
  }
  names(draws) <- brms_names(models[[i]]$fit, names(draws))
  kept <- draws[!grepl("^(z|zs|zme|zgp|L|Lme|Cor|s|r|Corme)_\\d|^(Xme\\d|Lrescor|Rescor|lprior|total)|__$", names(draws))]
  answer <- list(call = calls[i], log_density = total, values = kept, curve = if (length(curves)) Reduce("+", curves))
  jsonlite::toJSON(Filter(length, answer), auto_unbox = TRUE, digits = I(12))
}
writeLines(sapply(seq_along(calls), record), "brms.jsonl")
