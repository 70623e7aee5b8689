"""How good a model is, measured on rows that it has not seen."""
