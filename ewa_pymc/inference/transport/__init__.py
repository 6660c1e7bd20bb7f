"""A transport map: a change of variables under which the posterior is nearly a standard normal.

`inactive` sets apart the coefficients that can be drawn independently, `conditionals` and `bounds`
find the distributions of the others, and `layout` and `build` make them into the map of
`triangular`. `density` runs it for NUTS, and `batch` for many draws at once.

Parno and Marzouk (2018), "Transport map accelerated Markov chain Monte Carlo".
"""
