"""The posterior's mode: the exact Lasso, for any loss, on all the folds at once."""
