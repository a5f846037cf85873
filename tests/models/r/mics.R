# Writes mics.csv (simulated) and survreg's answers for it. R 4.4, survival 3.
library(survival)
set.seed(1)
n <- 240
d <- data.frame(year = sample(2010:2021, n, TRUE), ward = sample(c("day", "icu", "renal"), n, TRUE),
                hospital = sample(letters[1:12], n, TRUE), w = sample(1:3, n, TRUE))
step <- ceiling(-1.5 + 0.12 * (d$year - 2015) + 0.8 * (d$ward == "icu") +
                rnorm(n, 0, ifelse(d$ward == "icu", 1.8, 1.2)))
d$mic <- ifelse(step <= -2, "<=0.25", ifelse(step > 1, ">2", 2^step))
write.csv(d, "mics.csv", row.names = FALSE, quote = FALSE)
y <- Surv(ifelse(step <= -2, NA, pmin(step - 1, 1)), ifelse(step > 1, NA, pmax(step, -2)),
          type = "interval2")
exact <- survreg.control(rel.tolerance = 1e-13)
fits <- list(
  plain = survreg(y ~ ward + year, d, dist = "gaussian", control = exact),
  weighted = survreg(y ~ ward + year, d, weights = w, dist = "gaussian", control = exact),
  scales = survreg(y ~ ward + year + strata(ward), d, dist = "gaussian", control = exact),
  clustered = survreg(y ~ ward + year, d, cluster = hospital, dist = "gaussian", control = exact)
)
answers <- do.call(rbind, lapply(names(fits), function(case) {
  fit <- fits[[case]]
  found <- list(params = coef(fit), bse = sqrt(diag(vcov(fit)))[1:4], sigma = fit$scale,
                llf = fit$loglik[2], predicted = predict(fit)[1:5])
  data.frame(case, what = rep(names(found), lengths(found)), value = unlist(found))
}))
write.csv(answers, "mic_answers.csv", row.names = FALSE, quote = FALSE)
