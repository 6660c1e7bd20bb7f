"""The exponentially weighted aggregate over supports: which columns matter, and how surely."""
