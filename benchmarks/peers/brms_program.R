# Rscript brms_program.R DATA FORMULA FAMILY: writes brms's program and its data as brms.stan and brms.json.
arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[1], stringsAsFactors = TRUE)
formula <- as.formula(arguments[2])
writeLines(brms::stancode(formula, d, arguments[3]), "brms.stan")
data <- unclass(brms::standata(formula, d, arguments[3]))
jsonlite::write_json(data, "brms.json", auto_unbox = TRUE, digits = NA)
