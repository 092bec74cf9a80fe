# Usage: Rscript r_fits.R PEER FOLDER
# Fits each row of x.txt and y.txt, and writes the predictions at the same row of new.txt, followed
# by their standard errors where the peer has them, to out.txt.
suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE)
peer <- arguments[1]
read <- function(name) as.matrix(read.table(file.path(arguments[2], name)))
xs <- read("x.txt")
ys <- read("y.txt")
news <- read("new.txt")

fit_one <- function(row) {
  x <- xs[row, ]
  y <- ys[row, ]
  if (peer == "smooth.spline") {
    return(c(predict(smooth.spline(x, y), news[row, ])$y, rep(NaN, ncol(news))))
  }
  k <- min(60, length(unique(x)) %/% 2)
  basis <- if (peer == "mgcv adaptive") "ad" else "cr"
  model <- gam(y ~ s(x, bs = basis, k = k), method = "REML")
  unlist(predict(model, data.frame(x = news[row, ]), se.fit = TRUE))
}

out <- t(sapply(seq_len(nrow(xs)), fit_one))
write.table(out, file.path(arguments[2], "out.txt"), row.names = FALSE, col.names = FALSE, na = "nan")
