# Times C5.0 with SETTING trials, or earth at degree SETTING.
# Arguments: C50|earth SETTING TRAIN TEST SECONDS CATEGORIES...
args <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(args[1], character.only = TRUE))
setting <- as.integer(args[2])
counts <- as.integer(args[-(1:5)])
last <- length(counts)

read_rows <- function(file) {
  cells <- readBin(file, "double", file.size(file) / 8, endian = "big")
  cells[is.nan(cells)] <- NA
  rows <- as.data.frame(matrix(cells, ncol = last, byrow = TRUE))
  for (j in which(counts > 0)) rows[[j]] <- factor(rows[[j]], levels = seq_len(counts[j]) - 1)
  rows
}
train <- read_rows(args[3])
test <- read_rows(args[4])

if (args[1] == "C50") {
  control <- C5.0Control(earlyStopping = FALSE)
  fit <- function() C5.0(train[-last], train[[last]], trials = setting, control = control)
  score <- function(model) mean(predict(model, test[-last]) == test[[last]])
} else {
  # earth takes no missing values, and is fastest on a matrix of numbers.
  as_matrix <- function(rows) {
    for (j in which(counts[-last] == 0)) {
      rows[[j]][is.na(rows[[j]])] <- mean(train[[j]], na.rm = TRUE)
    }
    model.matrix(~., rows[-last])[, -1]
  }
  x <- as_matrix(train)
  fit <- function() earth(x, train[[last]], degree = setting)
  score <- function(model) sqrt(mean((predict(model, as_matrix(test)) - test[[last]])^2))
}

now <- function() as.numeric(Sys.time())
best <- Inf
end <- now() + as.numeric(args[5])
repeat {
  started <- now()
  model <- fit()
  best <- min(best, now() - started)
  if (now() > end) break
}
cat(best, score(model), "\n")
