"""The Lasso distribution, ∝ exp(−ax²/2 + mx − b|x|): one coefficient given all the others.

It is two truncated normals that meet at zero (Hans 2009, "Bayesian lasso regression").
"""
