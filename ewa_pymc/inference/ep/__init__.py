"""Expectation propagation (EP): a Gaussian approximation, with nearly exact marginals."""
