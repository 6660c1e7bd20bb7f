"""`path`: the aggregate over a grid of λ and T."""
