"""Sparse regression by the exponentially weighted aggregate with a Laplace prior.

Start with `fit`. The public names are listed in ``__init__.pyi``, and each is imported on first
use, so that importing the package is instant.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
