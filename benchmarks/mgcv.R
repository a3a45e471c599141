# Fit one table with mgcv, and print the processor's seconds, and the RMSE and 90% coverage of the column f.
# usage: Rscript mgcv.R FILE FORMULA FAMILY gam|bam
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1])
if (!is.null(table$group)) table$group <- factor(table$group)
formula <- as.formula(arguments[2])
fit <- function() {
  if (arguments[4] == "bam") {
    bam(formula, arguments[3], table, discrete = TRUE)
  } else {
    gam(formula, arguments[3], table, method = "REML")
  }
}
# The first call loads packages, so it is not timed unless it is too long for that to matter.
seconds <- system.time(model <- fit())[["user.self"]]
if (seconds < 5) seconds <- median(replicate(3, system.time(fit())[["user.self"]]))
rows <- head(table, 2000)
band <- predict(model, rows, se.fit = TRUE)
errors <- band$fit - rows$f
cat(seconds, sqrt(mean(errors^2)), mean(abs(errors) < qnorm(0.95) * band$se.fit), "\n")
