"""The `ewa-pymc` command: a thin layer that takes files to the functions of `api`."""
