# Writes mirt.csv, the values that the tests compare with. Run it in this folder, with
# conda-forge's r-mirt. The file's first row records the version.
suppressMessages(library(mirt))
exam <- read.csv("one.csv.gz")
x <- exam[, 1:12]
rows <- list(data.frame(case = "version", name = as.character(packageVersion("mirt")), value = NA))
keep <- function(case, name, value) {
  rows[[length(rows) + 1]] <<- data.frame(case = case, name = name, value = as.vector(value))
}
keep_items <- function(case, items) {
  for (column in c("a1", "d", "g")) keep(case, column, items[, column])
}
control <- list(TOL = 1e-8, verbose = FALSE, technical = list(NCYCLES = 20000))
run <- function(method, ...) do.call(method, c(list(...), control))

fit <- run(mirt, x, 1, "Rasch", quadpts = 121)
keep_items("rasch", coef(fit, simplify = TRUE)$items)
keep("rasch", "covariance", coef(fit, simplify = TRUE)$cov)
keep("rasch", "log_likelihood", extract.mirt(fit, "logLik"))

fit <- run(mirt, x, mirt.model("F = 1-12\nPRIOR = (1-12, g, norm, -1.5, 1)"), "3PL")
keep_items("3pl", coef(fit, simplify = TRUE)$items)
keep("3pl", "log_likelihood", extract.mirt(fit, "logLik"))
scores <- fscores(fit, full.scores.SE = TRUE)[1:20, ]
keep("3pl", "theta", scores[, 1])
keep("3pl", "theta_se", scores[, 2])

fit <- run(mirt, x, 1, "2PL", survey.weights = exam$weight / mean(exam$weight))
keep_items("weights", coef(fit, simplify = TRUE)$items)

control$technical$theta_lim <- c(-8, 8)
fit <- run(multipleGroup, x, 1, group = exam$group, quadpts = 121,
           invariance = c(names(x), "free_means", "free_var"))
groups <- coef(fit, simplify = TRUE)
keep_items("groups", groups$a$items)
keep("groups", "mean", sapply(groups, function(group) group$means))
keep("groups", "covariance", sapply(groups, function(group) group$cov))
keep("groups", "log_likelihood", extract.mirt(fit, "logLik"))

control$technical$theta_lim <- c(-6.5, 6.5)
for (size in 2:3) {
  case <- paste0("dimensions", size)
  x <- read.csv(paste0(case, ".csv.gz"))
  bank <- read.csv(paste0("bank", size, ".csv"))
  model <- mirt.model(paste0("F", 1:size, " = 1-12", collapse = "\n"))
  values <- mirt(x, model, "2PL", pars = "values")
  for (k in 1:size) values$value[values$name == paste0("a", k)] <- bank[[k]]
  values$value[values$name == "d"] <- bank$intercept
  values$est <- values$item == "GROUP"
  fit <- run(mirt, x, model, "2PL", pars = values, quadpts = c(0, 51, 27)[size])
  found <- coef(fit, simplify = TRUE)
  keep(case, "mean", found$means)
  keep(case, "covariance", found$cov[lower.tri(found$cov, diag = TRUE)])
  keep(case, "log_likelihood", extract.mirt(fit, "logLik"))
}
write.csv(do.call(rbind, rows), "mirt.csv", row.names = FALSE)
