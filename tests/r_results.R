# Writes r_results.json: what R gives on the real data sets, converged far past R's defaults.
# data/README.md says how to run it.
suppressMessages({
  library(sandwich); library(brglm2); library(glmnet); library(nnet); library(MASS); library(car)
  library(marginaleffects)
})
folder <- Sys.getenv("JAXLOGREG_TEST_DATA")
if (!dir.exists(folder)) stop("Set JAXLOGREG_TEST_DATA to the folder of real data sets.")
tight <- glm.control(epsilon = 1e-14, maxit = 200)
data <- function(name, reader = read.csv) reader(file.path(folder, name))
se <- function(v) unname(sqrt(diag(v)))
logit <- function(formula, d) do.call(glm, list(formula, binomial, d, control = tight))
describe <- function(m) list(
  formula = deparse1(formula(m)), rows = nobs(m), terms = names(coef(m)),
  estimate = unname(coef(m)), std_error = se(vcov(m)),
  deviance = deviance(m), null_deviance = m$null.deviance, aic = AIC(m), bic = BIC(m))
robust <- function(m) sapply(paste0("HC", 0:3), function(t) se(vcovHC(m, type = t)), simplify = FALSE)
firth <- function(formula, d) {
  m <- glm(formula, binomial, d, method = "brglmFit", type = "AS_mean", epsilon = 1e-12, maxit = 500)
  describe(m)[c("formula", "terms", "estimate", "std_error")]
}

ucla <- logit(admit ~ gre + gpa + factor(rank), data("ucla_binary.csv"))
births <- data("birthwt.csv")
birthwt <- logit(low ~ age + lwt + factor(race) + smoke + ptl + ht + ui + ftv, births)
school <- multinom(prog ~ relevel(factor(ses), "low") + write, data("hsbdemo.csv"),
                   reltol = 1e-16, maxit = 5000, trace = FALSE, Hess = TRUE)
heart <- data("SAheart.data")
x <- as.matrix(heart[c("sbp", "tobacco", "ldl", "adiposity", "typea", "obesity", "alcohol", "age")])
path <- function(l1_ratio, alphas = c(1000, 300, 100, 30, 10, 1)) {
  m <- glmnet(x, heart$chd, "binomial", alpha = l1_ratio, lambda = alphas / nrow(x),
              standardize = FALSE, thresh = 1e-20)
  list(columns = colnames(x), l1_ratio = l1_ratio, alphas = alphas,
       intercept = unname(m$a0), coef = unname(t(as.matrix(m$beta))))
}

fitted_table <- function(m, v = vcov(m), ...) list(
  terms = names(coef(m)), estimate = unname(coef(m)), std_error = se(v), formula = deparse1(formula(m)), ...)
effect <- function(e, ...) as.list(as.data.frame(e)[c(..., "estimate", "std.error", "conf.low", "conf.high")])

races <- transform(births, race = factor(race))
m <- logit(low ~ age + lwt + race * smoke + ht, races)
joint <- linearHypothesis(m, c("race2:smoke = 0", "race3:smoke = 0"))
within_race2 <- deltaMethod(m, "smoke + `race2:smoke`")
birthwt_after_fit <- fitted_table(m,
  interaction_wald = list(statistic = joint$Chisq[2], df = joint$Df[2], p_value = joint$`Pr(>Chisq)`[2]),
  smoke_within_race2 = list(estimate = within_race2$Estimate, std_error = within_race2$SE),
  type2_lr = with(Anova(m), list(terms = rownames(Anova(m)), statistic = `LR Chisq`, df = Df)),
  smoke_risk_difference = effect(avg_comparisons(m, variables = "smoke")),
  smoke_log_risk_ratio = effect(avg_comparisons(m, variables = "smoke", comparison = "lnratioavg")),
  smoke_risk_difference_by_race = effect(avg_comparisons(m, variables = "smoke", by = "race"), "race"),
  standardised_risk_by_race = effect(avg_predictions(m, variables = "race"), "race"),
  first_rows = lapply(list(pearson = residuals(m, "pearson"), deviance = residuals(m, "deviance"),
    leverage = hatvalues(m), cooks_distance = cooks.distance(m)), function(v) unname(head(v, 5))),
  gvif = as.list(vif(logit(low ~ age + lwt + race + smoke + ht, races))[, "GVIF"]))

wages <- data("wagepan.csv")
m <- logit(union ~ married + lwage + educ, wages)
wagepan_two_way_clusters <- fitted_table(m, vcovCL(m, ~ nr + year, type = "HC0", cadjust = TRUE), cluster = c("nr", "year"))

jsonlite::write_json(list(
  ucla_binary = c(describe(ucla), list(robust_std_error = robust(ucla),
    profile_95 = unname(suppressMessages(confint(ucla))), drop_one_lr = drop1(ucla, test = "LRT")$LRT[-1])),
  birthwt = c(describe(birthwt), list(robust_std_error = robust(birthwt),
    clustered_by_age_std_error = se(vcovCL(birthwt, cluster = births$age, type = "HC0", cadjust = TRUE)))),
  beetle = describe(logit(cbind(killed, population - killed) ~ dose, data("beetle.csv", read.csv2))),
  titanic_train = describe(logit(Survived ~ Age + factor(Pclass) + Sex, data("titanic_train.csv"))),
  islr_default = describe(logit(I(default == "Yes") ~ balance + income + student, data("islr_default.csv"))),
  hsbdemo = list(formula = "prog ~ ses + write", reference = list(prog = "academic", ses = "low"),
    classes = rownames(coef(school)), terms = c("(Intercept)", "ses high", "ses middle", "write"),
    estimate = unname(coef(school)), std_error = unname(summary(school)$standard.errors),
    deviance = deviance(school), aic = AIC(school)),
  endometrial_firth = firth(HG ~ NV + PI + EH, data("endometrial.csv")),
  sex2_firth = firth(case ~ age + oc + vic + vicl + vis + dia, data("sex2.csv")),
  SAheart_lasso = path(1), SAheart_elastic_net = path(0.5),
  wagepan_two_way_clusters = wagepan_two_way_clusters, birthwt_after_fit = birthwt_after_fit
), "tests/r_results.json", auto_unbox = TRUE, digits = I(12), pretty = TRUE)
