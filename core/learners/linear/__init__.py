"""Linear models: least squares, ridge and logistic regression, and discriminant analysis."""
