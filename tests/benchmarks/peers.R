# One job for one R peer: Rscript peers.R PEER JOB FOLDER. Prints the seconds of the fit alone.
arguments <- commandArgs(TRUE)
peer <- arguments[1]
job <- arguments[2]
suppressMessages(library(peer, character.only = TRUE))
exam <- read.csv(file.path(arguments[3], "exam.csv"))
x <- exam[, setdiff(names(exam), c("cnt", "wgt"))]
if (job == "latent") {
  bank <- read.csv(file.path(arguments[3], "bank.csv"))
  slopes <- as.matrix(bank[, startsWith(names(bank), "slope"), drop = FALSE])
}
quiet <- list(progress = FALSE)

fit_tam <- function() {
  if (job == "3pl") {
    return(tam.mml.3pl(x, est.guess = seq_along(x), guess = rep(0.2, ncol(x)), control = quiet))
  }
  if (job == "groups") return(tam.mml.2pl(x, group = exam$cnt, pweights = exam$wgt, control = quiet))
  loadings <- array(0, c(ncol(x), 2, ncol(slopes)))
  loadings[, 2, ] <- slopes
  # In several dimensions quasi-Monte Carlo nodes are TAM's fastest rule.
  if (ncol(slopes) > 1) quiet$snodes <- 1000
  tam.mml(x, B = loadings, xsi.fixed = cbind(seq_along(x), -bank$intercept), control = quiet)
}

fit_mirt <- function() {
  if (job == "3pl") {
    prior <- sprintf("F = 1-%d\nPRIOR = (1-%d, g, norm, -1.5, 1)", ncol(x), ncol(x))
    return(mirt(x, mirt.model(prior), "3PL", verbose = FALSE))
  }
  if (job == "groups") {
    return(multipleGroup(x, 1, group = factor(exam$cnt), survey.weights = exam$wgt / mean(exam$wgt),
                         invariance = c(names(x), "free_means", "free_var"), verbose = FALSE))
  }
  model <- mirt.model(paste0("F", seq_len(ncol(slopes)), " = 1-", ncol(x), collapse = "\n"))
  values <- mirt(x[1:2000, ], model, "2PL", pars = "values")
  for (k in seq_len(ncol(slopes))) values$value[values$name == paste0("a", k)] <- slopes[, k]
  values$value[values$name == "d"] <- bank$intercept
  values$est <- values$item == "GROUP"
  mirt(x, model, "2PL", pars = values, verbose = FALSE)
}

cat("ready\n")
flush(stdout())
invisible(capture.output(seconds <- system.time(if (peer == "TAM") fit_tam() else fit_mirt())))
cat(seconds[["elapsed"]], "\n")
