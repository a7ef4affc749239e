# Writes the files beside it, as R, haven and bit64 save them. Run it in this folder: Rscript make.R
library(haven)

x <- c(1, 2, 3, 6)
dose <- c("mid", "low", NA, "high")
berlin <- c("2020-01-01 01:00", "2020-07-01 14:00", NA, "2020-01-02 01:00")
d <- data.frame(x = x, row.names = c("a", "b", "c", "d"))
d$ordered <- factor(dose, c("none", "low", "mid", "high"), ordered = TRUE)
d$numerals <- factor(c(10, 5, 200, 5))
d$with_na <- addNA(factor(dose, c("low", "mid", "high")))
d$padded <- factor(c("b ", "b", "a\u00a0", ""), c("", "b ", "a\u00a0", "b"))
d$text <- c("Z\u00fcrich", "Zu\u0308rich", iconv("Z\u00fcrich ", "UTF-8", "latin1"), NA)
d$logical <- c(TRUE, NA, FALSE, TRUE)
d$down <- 4:1
d$deferred <- as.character(c(0.1 + 0.2, NA, 1e5, 123456))
d$deferred_whole <- as.character(c(1L, NA, 20L, -3L))
d$sorted <- sort(c(4, 3, 2, 1))
d$big <- bit64::as.integer64(c("6000000000", NA, "-5", "0"))
d$huge <- bit64::as.integer64(c("9007199254740993", NA, "-9007199254740993", "7"))
d$scaled <- scale(x, scale = FALSE)
d$poly <- poly(x, 2, raw = TRUE)
d$words <- cbind(p = c("a", "b", "c", "d"), q = c("e", "f", "g", "h"))
d$day <- as.Date(c("2020-01-01", NA, "1969-12-31", "1970-01-02"))
d$whole_day <- structure(c(18262L, NA, -1L, 1L), class = c("IDate", "Date"))
d$moment <- as.POSIXct(berlin, tz = "Europe/Berlin")
d$calendar <- strptime(berlin, "%Y-%m-%d %H:%M", tz = "Europe/Berlin")
d$wait <- as.difftime(x, units = "hours")
d$series <- ts(x, start = 2000.5, frequency = 365.25)
d$as_is <- I(x)
d$tabulated <- tapply(x, c("a", "b", "c", "d"), sum)
d$one_each <- as.list(x)
d$nested <- data.frame(u = x, v = 4:1)
d$answer <- labelled(c(2, 1, tagged_na("a"), 7), c(yes = 2, no = 1, maybe = 3, refused = tagged_na("a")))
d$declared <- labelled_spss(c(1, 99, -2, 2), c(low = 1, high = 2, refused = 99), na_values = 99, na_range = c(-9, -1))
d$ragged <- list(1, 1:2, NULL, "a")
d$complex <- x + 1i
d$calls <- list(mean, y ~ x, quote(a), new.env())
d$packed <- bit::as.bit(c(TRUE, FALSE, TRUE, TRUE))
d$bytes <- as.raw(1:4)
saveRDS(d, "frame.rds")
saveRDS(d[c("x", "ordered", "down", "moment")], "old.rds", version = 2, ascii = TRUE)

tibble <- tibble::tibble(x = x, ordered = d$ordered, inner = tibble::tibble(z = x))
saveRDS(tibble, "tibble.rds", compress = "xz")
saveRDS(structure(data.frame(x = x), class = c("data.table", "data.frame"), .internal.selfref = new("externalptr")),
        "data-table.rds", compress = "bzip2")
saveRDS(d[2, c("x", "ordered", "scaled")], "one-row.rds")
saveRDS(list(x = 2, g = "a"), "one-row-list.rds")
saveRDS(cbind(x = x, z = 4:1), "matrix.rds")

D <- matrix(c(0, 1, 2, 0, 5, NA), 2, dimnames = list(from = c("p", "q"), to = c("p", "q", "r")))
saveRDS(list(
  x = x, N = 4L, xbar = mean(x), site = "p", one = array(7, 1), square = t(x) %*% x, scaled = scale(x, scale = FALSE),
  D = D, half = matrix(1:4, 2, dimnames = list(NULL, c("u", "v"))), nothing = NULL, ordered = d$ordered
), "list.rds")

small <- d[c("x", "ordered")]
helper <- function(v) v + 1
fit <- lm(x ~ 1, small)
save(small, helper, fit, D, file = "workspace.rda")

survey <- data.frame(mass = c(0.1, NA, 3, 6), name = c("Z\u00fcrich", "", "b ", "b"), day = d$day, dose = d$ordered)
survey$moment <- as.POSIXct(c("2020-01-01 00:00", "2020-07-01 12:00", NA, "2020-01-02 00:00"), tz = "UTC")
survey$twice <- labelled(c(8, 9, 1, 1), c(yes = 1, unsure = 8, unsure = 9))
spss <- survey
spss$answer <- labelled_spss(c(2, 1, 99, 7), c(no = 1, yes = 2, maybe = 3, refused = 99), na_values = 99)
spss$age <- labelled_spss(c(30, -1, -9, 40), na_range = c(-Inf, -1))
spss$sex <- labelled_spss(c("m", "f", "x", "f"), c(woman = "f", man = "m"), na_values = "x")
write_sav(spss, "survey.sav")
write_sav(spss, "survey.zsav", compress = "zsav")
stata <- survey
stata$answer <- d$answer
stata$age <- c(30, tagged_na("b"), tagged_na("z"), 40)
attr(stata$day, "format.stata") <- "%tdnn/dd/CCYY"
write_dta(stata, "survey.dta")
write_dta(stata[-2], "survey-12.dta", version = 12)
