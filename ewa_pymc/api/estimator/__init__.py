"""`fit` as scikit-learn estimators."""
