# Writes r_grouped_models.json: what R gives for conditional, absorbed and random-intercept models.
# data/README.md says how to run it.
suppressMessages({library(survival); library(fixest); library(lme4); library(glmmTMB)})
folder <- Sys.getenv("JAXLOGREG_TEST_DATA")
if (!dir.exists(folder)) stop("Set JAXLOGREG_TEST_DATA to the folder of real data sets.")
data <- function(name) read.csv(file.path(folder, name))
se <- function(v) unname(sqrt(diag(as.matrix(v))))
table <- function(estimate, v, ...) list(terms = names(estimate), estimate = unname(estimate), std_error = se(v), ...)
wages <- data("wagepan.csv")
women <- transform(data("contraception.csv"), used = as.integer(use == "Y"))
out <- list()

conditional <- function(formula, d) {
  m <- do.call(clogit, list(formula, d, method = "exact", control = coxph.control(1e-12, toler.chol = 1e-14, iter.max = 100)))
  table(coef(m), vcov(m), formula = deparse1(formula), log_likelihood = m$loglik[2])
}
out$infert_conditional <- conditional(case ~ spontaneous + induced + strata(stratum), data("infert.csv"))
out$travel_mode_conditional <- conditional(I(choice == "yes") ~ mode + gcost + wait + strata(individual), data("travel_mode.csv"))
out$wagepan_conditional <- conditional(union ~ married + lwage + strata(nr), wages)

m <- feglm(union ~ married + lwage | nr + year, wages, "logit", glm.tol = 1e-12, fixef.tol = 1e-10, glm.iter = 200, notes = FALSE)
plain <- ssc(K.adj = FALSE)
out$wagepan_absorbed <- table(coef(m), vcov(m, "iid", ssc = plain), formula = "union ~ married + lwage, absorbing nr and year",
  rows = nobs(m), deviance = deviance(m), clustered_by_nr_std_error = se(vcov(m, ~nr, ssc = plain)))

mixed <- function(m, estimate, v, groups, ...) table(estimate, v, formula = deparse1(formula(m)),
  group_sd = lapply(groups, function(g) unname(attr(g, "stddev"))), ...)
laplace <- function(formula, d) {
  m <- do.call(glmmTMB, list(formula, d, binomial))
  mixed(m, fixef(m)$cond, vcov(m)$cond, VarCorr(m)$cond, log_likelihood = c(logLik(m)), method = "Laplace (glmmTMB)")
}
quadrature <- function(formula, d) {
  m <- do.call(glmer, list(formula, d, binomial, glmerControl("bobyqa", tolPwrss = 1e-12, optCtrl = list(rhoend = 1e-10)), nAGQ = 25))
  mixed(m, fixef(m), vcov(m), VarCorr(m), method = "adaptive quadrature, 25 points (lme4)")
}
herds <- cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)
districts <- used ~ age + I(age^2) + urban + livch + (1 | district)
out$cbpp_laplace <- laplace(herds, data("cbpp.csv"))
out$cbpp_quadrature <- quadrature(herds, data("cbpp.csv"))
out$contraception_quadrature <- quadrature(districts, women)
out$verbagg_laplace <- laplace(I(r2 == "Y") ~ Anger + Gender + btype + situ + (1 | id) + (1 | item), data("verbagg.csv"))

jsonlite::write_json(out, "tests/r_grouped_models.json", auto_unbox = TRUE, digits = I(12), pretty = TRUE)
