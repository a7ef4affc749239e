# Writes matrix_columns.csv. Run it in this folder, with R 3.6 or newer.
set.seed(4)
z <- sample(0:1, 100, replace = TRUE)
X <- matrix(runif(1000), ncol = 10, dimnames = list(NULL, paste0("x", 1:10)))
y <- drop(1 + 5 * z + X %*% 1:10) + rnorm(100, sd = 2)
write.csv(round(data.frame(y, z, X), 4), "matrix_columns.csv", quote = FALSE, row.names = FALSE)
