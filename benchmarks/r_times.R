# Usage: Rscript r_times.R PEER FILE N BUDGET LONG_CALL
# FILE holds doubles: N of x and then N of y, for each curve. Fits the curves in turn until BUDGET
# seconds are spent, and prints the time of each fit. The first is left out unless it is long.
options(error = function() {
  cat(gsub("\\s+", " ", geterrmessage()), "\n", file = stderr())
  quit(status = 1)
})
arguments <- commandArgs(TRUE)
peer <- arguments[1]
n <- as.integer(arguments[3])
budget <- as.numeric(arguments[4])
long_call <- as.numeric(arguments[5])
values <- matrix(readBin(arguments[2], "double", file.size(arguments[2]) / 8), n)
if (startsWith(peer, "mgcv")) suppressMessages(library(mgcv))

# Gaussian Nadaraya-Watson, by GCV.
nadaraya_watson <- function(x, y) {
  distances <- -outer(x, x, "-")^2 / 2
  gcv <- function(log_h) {
    weights <- exp(distances / exp(2 * log_h))
    totals <- rowSums(weights)
    sum((y - weights %*% y / totals)^2) / (n - sum(1 / totals))^2
  }
  optimize(gcv, log(diff(range(x)) * c(1 / n, 1)))
}

# Cubic truncated powers under a ridge, by GCV over the penalty and the number of knots.
knot_search <- function(x, y) {
  cubic <- qr(outer(x, 0:3, "^"))
  y <- qr.resid(cubic, y)
  counts <- c(5, 10, 20, 40, 80, 120)
  lapply(counts[counts < n - 4], function(count) {
    knots <- quantile(x, seq_len(count) / (count + 1), names = FALSE)
    parts <- svd(qr.resid(cubic, pmax(outer(x, knots, "-"), 0)^3), nv = 0)
    scores <- crossprod(parts$u, y)^2
    gcv <- function(log_lambda) {
      kept <- parts$d^2 / (parts$d^2 + exp(log_lambda))
      (sum(y^2) - sum(scores * kept * (2 - kept))) / (n - 4 - sum(kept))^2
    }
    optimize(gcv, c(-35, 5))
  })
}

penalized <- function(x, y, ...) gam(y ~ s(x, bs = "ps", k = 40), ...)

fit <- switch(peer,
  "smooth.spline" = smooth.spline,
  "smooth.spline, all knots" = function(x, y) smooth.spline(x, y, all.knots = TRUE),
  "mgcv gam" = penalized,
  "mgcv scat" = function(x, y) penalized(x, y, family = scat()),
  "mgcv adaptive" = function(x, y) gam(y ~ s(x, bs = "ad", k = min(60, n %/% 2)), method = "REML"),
  "mgcv predict" = local({
    model <- penalized(values[, 1], values[, 2])
    grid <- data.frame(x = seq(0.01, 0.99, length.out = 100))
    function(x, y) predict(model, grid, se.fit = TRUE)
  }),
  "KernSmooth" = function(x, y) KernSmooth::locpoly(x, y, bandwidth = KernSmooth::dpill(x, y)),
  "R anova" = function(x, y) anova(lm(y ~ x), lm(y ~ splines::ns(x, 8))),
  "Nadaraya-Watson" = nadaraya_watson,
  "knot search" = knot_search,
  stop("there is no peer called ", peer)
)

time_fit <- function(curve) {
  column <- 2 * (curve %% (ncol(values) / 2)) + 1
  x <- values[, column]
  y <- values[, column + 1]
  start <- unclass(Sys.time())
  fit(x, y)
  unclass(Sys.time()) - start
}

first <- time_fit(0)
times <- if (first > long_call) first else numeric()
while (sum(times) < budget) times <- c(times, time_fit(length(times) + 1))
cat(times, "\n")
