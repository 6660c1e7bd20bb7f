"""Leave-one-out error, and the default λ and σ that it gives."""
