# Times C5.0 through its R package. Arguments: TRAIN TEST SECONDS CATEGORIES...
suppressMessages(library(C50))
args <- commandArgs(trailingOnly = TRUE)
counts <- as.integer(args[-(1:3)])
last <- length(counts)

read_rows <- function(file) {
  cells <- readBin(file, "double", file.size(file) / 8, endian = "big")
  cells[is.nan(cells)] <- NA
  rows <- as.data.frame(matrix(cells, ncol = last, byrow = TRUE))
  for (j in which(counts > 0)) rows[[j]] <- factor(rows[[j]], levels = seq_len(counts[j]) - 1)
  rows
}
train <- read_rows(args[1])
test <- read_rows(args[2])

now <- function() as.numeric(Sys.time())
best <- Inf
end <- now() + as.numeric(args[3])
repeat {
  started <- now()
  tree <- C5.0(train[-last], train[[last]])
  best <- min(best, now() - started)
  if (now() > end) break
}
cat(best, mean(predict(tree, test[-last]) == test[[last]]), "\n")
