"""Held-out risk, and the choice of λ, T and σ that it decides."""
