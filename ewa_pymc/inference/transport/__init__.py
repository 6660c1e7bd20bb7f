"""A change of variables under which the posterior is nearly a standard normal."""
