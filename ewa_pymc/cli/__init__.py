"""The estimator and the command: thin layers over the functions."""
