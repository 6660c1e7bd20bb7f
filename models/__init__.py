"""Worked models, each with `data`, `build` and `sample`. Run one with ``python -m models.NAME``."""
