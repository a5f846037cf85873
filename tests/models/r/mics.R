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
  scales = survreg(y ~ ward + year + strata(ward), d, dist = "gaussian", control = exact)
)
# The sandwich, from numerical scores. survreg's own cluster= differs from it by up to 4%.
ends <- cbind(ifelse(step <= -2, -Inf, pmin(step - 1, 1)), ifelse(step > 1, Inf, pmax(step, -2)))
each <- function(p) {
  z <- (ends - drop(model.matrix(fits$plain) %*% p[1:4])) / exp(p[5])
  log(pnorm(z[, 2]) - pnorm(z[, 1]))
}
at <- c(coef(fits$plain), log(fits$plain$scale))
h <- diag(c(1e-5, 1e-5, 1e-5, 1e-8, 1e-5))
scores <- sapply(1:5, function(j) (each(at + h[j, ]) - each(at - h[j, ])) / (2 * h[j, j]))
fits$clustered <- fits$plain
fits$clustered$var <- crossprod(rowsum(scores, d$hospital) %*% fits$plain$var) * 12 / 11
answers <- do.call(rbind, lapply(names(fits), function(case) {
  fit <- fits[[case]]
  found <- list(params = coef(fit), bse = sqrt(diag(vcov(fit)))[1:4], sigma = fit$scale,
                llf = fit$loglik[2], predicted = predict(fit)[1:5])
  data.frame(case, what = rep(names(found), lengths(found)), value = unlist(found))
}))
write.csv(answers, "mic_answers.csv", row.names = FALSE, quote = FALSE)
