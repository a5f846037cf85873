# Writes answers.csv. Run in this folder; made with R 4.4.3, glmmTMB 1.1.14 and VGAM 1.1-14.
library(glmmTMB)
library(splines)
panel <- read.csv("../../cases/models/random_intercept.csv")
patients <- read.csv("../../cases/statistics/clustered.csv")
settings <- read.csv("../../cases/models/dispersion_by_factor.csv")
answers <- list()
keep <- function(case, what, values) {
  answers[[length(answers) + 1]] <<- data.frame(case, what, value = as.numeric(values))
}
mixed <- function(case, terms, data, ..., link = "logit") {
  formula <- reformulate(terms, "cbind(resistant, tested - resistant)")
  fit <- glmmTMB(formula, data, family = betabinomial(link), ...)
  keep(case, "llf", logLik(fit))
  predicted <- predict(fit, se.fit = TRUE)
  keep(case, "eta", predicted$fit[1:8])
  keep(case, "se", predicted$se.fit[1:8])
  keep(case, "log_phi", fixef(fit)$disp)
  fit
}
mixed("probit", "pc1 * antibiotic", panel, link = "probit")
mixed("dispersion", "pc1 + setting", settings, dispformula = ~ pc1 + setting)
mixed("random", "pc1 + antibiotic + (1 | country)", panel)
mixed("random_all", "pc1 + (1 | country)", panel, dispformula = ~antibiotic, link = "cloglog")

fit <- glmmTMB(resistant ~ age + icu + (1 | hospital), patients, family = binomial)
keep("random_logistic", "llf", logLik(fit))
keep("random_logistic", "params", fixef(fit)$cond)
keep("random_logistic", "bse", sqrt(diag(vcov(fit)$cond)))
keep("random_logistic", "effects", ranef(fit)$cond$hospital[, 1])

for (term in c("poly(age, 3)", "scale(age)", "ns(age, 4)", "bs(age, df = 5)")) {
  fit <- glm(reformulate(term, "resistant"), binomial, patients, control = glm.control(1e-14))
  keep(term, "params", coef(fit))
  new <- data.frame(age = c(10, 40, 65, 100))
  keep(term, "predicted", suppressWarnings(predict(fit, new, type = "response")))
}
fit <- glm(resistant ~ age + icu + usage, binomial, patients, control = glm.control(1e-14))
keep("profile", "limits", t(confint(profile(fit, del = 0.05, maxsteps = 100))))

# The conversions that docs/r-users.md gives.
counts <- cbind(resistant, tested - resistant) ~ pc1
fit <- VGAM::vglm(counts, VGAM::betabinomial, panel)
keep("conversion", "vgam_intercept_2", VGAM::coef(fit)[["(Intercept):2"]])
fit <- gamlss::gamlss(counts, family = gamlss.dist::BB, data = panel, trace = FALSE, c.crit = 1e-9)
keep("conversion", "gamlss_sigma", fitted(fit, "sigma")[1])
keep("conversion", "glmmtmb_sigma", sigma(glmmTMB(counts, panel, family = betabinomial)))
keep("conversion", "aod_phi", aod::betabin(counts, ~1, panel)@random.param)
write.csv(do.call(rbind, answers), "answers.csv", row.names = FALSE)
