"""One module for each line of the benchmark; each has `run(options)`."""
