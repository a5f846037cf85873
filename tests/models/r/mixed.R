# Simulates the designs in mixed_data.csv, and writes glmmTMB's and mgcv's answers for them.
# Run it in this folder: Rscript mixed.R
suppressMessages({library(glmmTMB); library(mgcv)})

simulate <- function(seed, countries = 12, hospitals = 3, years = 6, tested = 80, share = 0.25,
                     rho = 0.01, country = 0.6, slope = 0.1, correlation = 0.3, hospital = 0.35,
                     drug = 0, keep = 1, curve = 0) {
  set.seed(seed)
  d <- expand.grid(t = seq_len(years) - (years + 1) / 2, hospital = seq_len(hospitals),
                   country = seq_len(countries))
  d$year <- d$t + (years + 1) / 2 + 2012
  d$drug <- sample(6, nrow(d), TRUE)
  d$x <- round(rnorm(nrow(d)), 2)
  u <- matrix(rnorm(2 * countries), countries)
  slopes <- slope * (correlation * u[, 1] + sqrt(1 - correlation^2) * u[, 2])
  eta <- qlogis(share) + 0.06 * d$t + 0.2 * d$x + country * u[d$country, 1] +
    slopes[d$country] * d$t + drug * rnorm(6)[d$drug] +
    hospital * rnorm(countries * hospitals)[(d$country - 1) * hospitals + d$hospital] +
    curve * sin(d$t / years * 7 + d$hospital - 1)
  p <- plogis(eta)
  if (rho > 0) p <- rbeta(nrow(d), p * (1 / rho - 1), (1 - p) * (1 / rho - 1))
  d$n <- if (tested == 1) 1 else 2 + rnbinom(nrow(d), 2, mu = tested)
  d$y <- rbinom(nrow(d), d$n, p)
  # Unequal groups: each country keeps its own share of the rows.
  d[runif(nrow(d)) < runif(countries, keep, 1)[d$country], ]
}

design <- function(name, terms, ..., family = "betabinomial", link = "logit", dispersion = "~ 1")
  list(name = name, terms = terms, options = list(...), family = family, link = link,
       dispersion = dispersion)
slopes <- "t + x + (1 + t | country)"
nested <- "t + x + (1 | country/hospital)"
crossed <- "t + x + (1 | country) + (1 | drug)"
together <- "t + x + (1 + t | country) + (1 | country:hospital) + (1 | drug)"
designs <- list(
  design("slopes", slopes, hospital = 0),
  design("independent slopes", "t + x + (t || country)", hospital = 0),
  design("slope alone", "t + x + (0 + t | country)", country = 0, hospital = 0),
  design("two slopes", "t + x + (1 + t + x | country)", countries = 18, hospital = 0),
  design("nested", nested),
  design("crossed", crossed, drug = 0.5, hospital = 0),
  design("together", together, drug = 0.5),
  design("slopes at two tiers", "t + x + (1 + t | country/hospital)"),
  design("unbalanced slopes", slopes, countries = 20, keep = 0.05),
  design("unbalanced together", together, countries = 16, drug = 0.4, keep = 0.1),
  design("rare slopes", slopes, share = 0.005, rho = 0.002, tested = 200),
  design("rare nested", nested, share = 0.004, rho = 0.001, tested = 150),
  design("raw years", "year + x + (1 + year | country)"),
  design("raw years nested", "year + x + (1 + year | country) + (1 | country:hospital)"),
  design("no slope variance", slopes, slope = 0, hospital = 0),
  design("no hospital variance", nested, hospital = 0, slope = 0),
  design("no variance", together, country = 0, slope = 0, hospital = 0),
  design("correlation of 1", slopes, correlation = 1, hospital = 0),
  design("no overdispersion", together, rho = 0, drug = 0.4),
  design("five countries", slopes, countries = 5),
  design("binomial together", together, rho = 0, drug = 0.4, family = "binomial"),
  design("single isolates", "t + x + (1 | country/hospital)", countries = 15, years = 14,
         tested = 1, rho = 0, slope = 0, hospital = 0.7, family = "binomial"),
  design("probit", together, drug = 0.4, link = "probit"),
  design("cloglog with dispersion", slopes, rho = 0.03, link = "cloglog", dispersion = "~ x"),
  design("factor slopes", "t + factor(hospital) + (0 + factor(hospital) | country)", countries = 16)
)

data <- answers <- list()
for (i in seq_along(designs)) with(designs[[i]], {
  d <- do.call(simulate, c(i, options))
  data[[name]] <<- cbind(design = i, d)
  d[c("country", "drug")] <- lapply(d[c("country", "drug")], factor)
  d$hospital <- factor(d$hospital)
  fit_to <- function(terms, kind = family) suppressWarnings(glmmTMB(
    as.formula(paste("cbind(y, n - y) ~", terms)), d, family = get(kind)(link),
    dispformula = as.formula(dispersion)))
  fit <- fit_to(terms)
  # As rho nears 0, its log-likelihood can overflow. The binomial fit is then the yardstick.
  if (fit$fit$objective < 0) fit <- fit_to(terms, "binomial")
  # With raw years its standard errors lose digits, so the same model is fitted on centred years.
  if (grepl("year", terms)) fit <- fit_to(gsub("year", "t", terms))
  table <- suppressWarnings(summary(fit))$coefficients$cond
  answers[[name]] <<- data.frame(
    design = i, name, terms, family, link, dispersion, llf = -fit$fit$objective,
    trend = table[2, 1], trend_se = table[2, 2], last = tail(table[, 1], 1),
    last_se = tail(table[, 2], 1), first_sd = attr(VarCorr(fit)$cond[[1]], "stddev")[1],
    first_row = predict(fit, d[1, ]), first_row_se = predict(fit, d[1, ], se.fit = TRUE)$se.fit,
    sound = fit$sdr$pdHess, glmmTMB = as.character(packageVersion("glmmTMB")))
})

smooths <- list(
  list("s(year)", "s(year)", list(hospitals = 1, countries = 4, years = 20, country = 0)),
  list("s(x) + s(year)", "s(x) + s(year)", list(hospitals = 1, years = 15, country = 0)),
  list("s(year, by=factor(hospital))", "factor(hospital) + s(year, by = factor(hospital))",
       list(countries = 3, years = 18, country = 0)),
  list("s(year, k=6) + (1 | country)", "s(year, k = 6) + s(country, bs = 're')",
       list(hospitals = 1, years = 12))
)
curves <- list()
for (i in seq_along(smooths)) {
  d <- do.call(simulate, c(100 + i, smooths[[i]][[3]], rho = 0, slope = 0, hospital = 0, curve = 0.5))
  data[[100 + i]] <- cbind(design = 100 + i, d)
  d$country <- factor(d$country)
  fit <- gam(as.formula(paste("cbind(y, n - y) ~", smooths[[i]][[2]])), binomial, d, method = "REML")
  at <- predict(fit, se.fit = TRUE, unconditional = TRUE)
  curves[[i]] <- data.frame(design = 100 + i, terms = smooths[[i]][[1]], eta = round(at$fit, 4),
                            se = round(at$se.fit, 4), mgcv = as.character(packageVersion("mgcv")))
}
write.csv(do.call(rbind, data), "mixed_data.csv", row.names = FALSE, quote = FALSE)
write.csv(do.call(rbind, answers), "mixed_answers.csv", row.names = FALSE)
write.csv(do.call(rbind, curves), "mixed_curves.csv", row.names = FALSE)
