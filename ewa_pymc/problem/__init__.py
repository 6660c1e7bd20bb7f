"""The regression in the form that the numerical core works on."""
