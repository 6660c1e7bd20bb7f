"""`compare`: the aggregate beside its rivals."""
