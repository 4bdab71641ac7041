# Writes r_binary_models.json: what R gives for other links, quasi fits, proportions and surveys.
# data/README.md says how to run it.
suppressMessages({library(sandwich); library(survey); library(car)})
folder <- Sys.getenv("JAXLOGREG_TEST_DATA")
if (!dir.exists(folder)) stop("Set JAXLOGREG_TEST_DATA to the folder of real data sets.")
tight <- glm.control(epsilon = 1e-14, maxit = 200)
data <- function(name, reader = read.csv) reader(file.path(folder, name))
binary <- function(formula, d, family = binomial()) do.call(glm, list(formula, family, d, control = tight))
describe <- function(m, v = vcov(m), df = Inf, ...) {
  error <- unname(sqrt(diag(v)))
  list(estimate = unname(coef(m)), std_error = error, p_value = 2 * pt(-abs(unname(coef(m)) / error), df), ...)
}
limits <- function(m, level = 0.95) unname(confint(profile(m, del = 0.05, maxsteps = 100), level = level))
out <- list()

beetles <- data("beetle.csv", read.csv2)
kills <- cbind(killed, population - killed) ~ dose
births <- transform(data("birthwt.csv"), race = factor(race))
low <- low ~ age + lwt + race + smoke + ht
for (link in c("probit", "cloglog")) {
  m <- binary(kills, beetles, binomial(link))
  out[[paste0("beetle_", link)]] <- describe(m, deviance = deviance(m), aic = AIC(m), residual_df = m$df.residual)
  m <- binary(low, births, binomial(link))
  out[[paste0("birthwt_", link)]] <- describe(m, vcovHC(m, "HC3"), null_deviance = m$null.deviance, vif = unname(vif(m)[, 1]),
    profile = limits(m), term_tests = Anova(m)$`LR Chisq`)
}
m <- binary(low, births)
out$birthwt_logit <- describe(m, vif = unname(vif(m)[, 1]))

m <- binary(kills, beetles, quasibinomial())
out$beetle_quasi <- describe(m, df = m$df.residual, dispersion = summary(m)$dispersion)
herds <- data("cbpp.csv")
m <- binary(cbind(incidence, size - incidence) ~ factor(period) + size, herds, quasibinomial())
out$cbpp_quasi <- describe(m, df = m$df.residual, dispersion = summary(m)$dispersion,
  term_p_values = head(Anova(m, test = "F")$`Pr(>F)`, -1),
  profile = limits(m, 2 * pnorm(qt(0.975, m$df.residual)) - 1))

plans <- data("k401k.csv")
m <- binary(I(prate / 100) ~ mrate + ltotemp + age + sole, plans, quasibinomial())
out$k401k_fractional <- describe(m, vcovHC(m, "HC0"), deviance = deviance(m), null_deviance = m$null.deviance)
out$k401k_quasi <- describe(m, df = m$df.residual, dispersion = summary(m)$dispersion)

m <- binary(union ~ married + lwage + educ, data("wagepan.csv"))
out$wagepan_two_way_clusters <- describe(m, vcovCL(m, ~ nr + year, type = "HC0", cadjust = TRUE))

# The designs are made up.
women <- transform(data("contraception.csv"), used = as.integer(use == "Y"), w = 1 + woman %% 5, stratum = district %% 6)
women$known_age <- ifelse(women$district %in% c(1, 7, 14), NA, women$age)
surveyed <- function(formula, design, link = "logit") {
  m <- svyglm(formula, design, family = quasibinomial(link), control = tight)
  describe(m, df = m$df.residual, residual_df = m$df.residual, interval = unname(confint(m)))
}
clusters <- svydesign(~district, strata = ~stratum, weights = ~w, data = women)
used <- used ~ age + urban + livch
out$contraception_survey <- surveyed(used, clusters)
out$contraception_probit <- surveyed(used, clusters, "probit")
out$contraception_rows <- surveyed(used, svydesign(~1, strata = ~stratum, weights = ~w, data = women))
out$contraception_missing <- surveyed(used ~ known_age + urban, clusters)
out$contraception_urban <- surveyed(used ~ age + livch, subset(clusters, urban == "Y"))
out$contraception_urban_rows <- surveyed(used ~ age + livch,
  subset(svydesign(~1, strata = ~stratum, weights = ~w, data = women), urban == "Y"))

lines <- vapply(out, function(each) as.character(jsonlite::toJSON(each, auto_unbox = TRUE, digits = I(12))), "")
writeLines(c("{", paste0('"', names(out), '": ', lines, collapse = ",\n"), "}"), "tests/r_binary_models.json")
