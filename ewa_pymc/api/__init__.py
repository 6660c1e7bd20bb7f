"""The public steps from data to a fit, and the fit itself."""
