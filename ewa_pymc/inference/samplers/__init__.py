"""Draws from the posterior, by NUTS or by importance sampling, and their moments."""
