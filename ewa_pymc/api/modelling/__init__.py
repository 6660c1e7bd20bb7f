"""`fit` in steps, for those who want the PyMC model: build it, sample it, summarize the draws."""
