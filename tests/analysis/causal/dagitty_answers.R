# Rscript dagitty_answers.R > dagitty_answers.json: dagitty's answers on random diagrams and on a simulated table.
library(dagitty)
set.seed(17)
sets <- function(found) unname(lapply(found, function(set) I(as.character(unlist(set)))))

answers <- function(...) {
  names <- sample(LETTERS[1:sample(4:10, 1)])
  pairs <- t(combn(names, 2))
  pairs <- pairs[runif(nrow(pairs)) < runif(1, 0.2, 0.5), , drop = FALSE]
  arrows <- paste(pairs[, 1], ifelse(runif(nrow(pairs)) < 0.12, "<->", "->"), pairs[, 2])
  ends <- names[sort(sample(2:length(names), 2), decreasing = runif(1) < 0.1)]
  hidden <- setdiff(names[runif(length(names)) < 0.15], ends)
  marked <- paste0(names, ifelse(names %in% hidden, " [latent]", ""))
  text <- paste("dag {", paste(c(marked, arrows), collapse = "; "), "}")
  g <- dagitty(text)
  others <- setdiff(names, c(ends, hidden))
  tried <- others[runif(length(others)) < 0.4]
  list(
    dag = text, exposure = ends[1], outcome = ends[2],
    total = sets(adjustmentSets(g, ends[1], ends[2])),
    direct = sets(adjustmentSets(g, ends[1], ends[2], effect = "direct")),
    tried = I(tried), suffices = isAdjustmentSet(g, tried, ends[1], ends[2]),
    independencies = I(vapply(impliedConditionalIndependencies(g), function(each) {
      paste(c(sort(c(each$X, each$Y)), sort(as.character(unlist(each$Z)))), collapse = "")
    }, ""))
  )
}

d <- data.frame(A = round(rnorm(40), 2))
d$B <- round(d$A + rnorm(40), 2)
d$C <- round(d$B + rnorm(40), 2)
d$D <- round(d$C + d$A + rnorm(40), 2)
tests <- localTests(dagitty("dag { A -> B -> C -> D }"), d, type = "cis", conf.level = 0.89, abbreviate.names = FALSE)
d$G <- sample(c("p", "q", "r"), 40, TRUE)
d$H <- sample(c("s", "t", "u", "v"), 40, TRUE)
pillai <- anova(lm(model.matrix(~G, d)[, -1] ~ A + H, d))["H", "Pr(>F)"]
cat(gsub('},{"dag"', '},\n{"dag"', fixed = TRUE, jsonlite::toJSON(auto_unbox = TRUE, digits = 10, list(
  table = as.list(d), tests = tests, pillai = pillai, diagrams = lapply(1:150, answers)
))), "\n")
