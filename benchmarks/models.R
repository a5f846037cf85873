# Times one peer for benchmarks/models.py: Rscript models.R WORK FILE
# Prints the CPU seconds and the log-likelihood reached.
arguments <- commandArgs(trailingOnly = TRUE)
work <- arguments[1]
d <- read.csv(arguments[2], stringsAsFactors = TRUE)
terms <- c(paste0("pc", 1:30), "year", "I(year^2)", "antibiotic")
model <- function(terms) reformulate(terms, "cbind(resistant, tested - resistant)")
suppressMessages(library(if (work == "random") "glmmTMB" else "gamlss", character.only = TRUE))

f <- model(if (work == "random") c(terms, "(1 | country)") else terms)
run <- switch(work,
  bbglm = function() gamlss(f, family = BB, data = d, trace = FALSE),
  random = function() glmmTMB(f, family = betabinomial(), data = d),
  step = {
    full <- gamlss(f, family = BB, data = d, trace = FALSE)
    function() stepGAIC(full, direction = "backward", trace = 0)
  }
)
# Short runs are repeated, so that R's first-call costs do not count against it.
best <- Inf
for (i in 1:3) {
  time <- system.time(invisible(capture.output(fit <- suppressWarnings(run()))))
  best <- min(best, time[["user.self"]] + time[["sys.self"]])
  if (best > 3) break
}
cat(best, sprintf("%.6f", if (work == "random") -fit$fit$objective else logLik(fit)), "\n")
