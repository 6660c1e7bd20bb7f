"""What a fit may claim about the true coefficients, and about new rows."""
