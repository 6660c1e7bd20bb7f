"""Deterministic answers: the mode (the Lasso) and expectation propagation."""
