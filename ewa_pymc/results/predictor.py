"""What every result with one set of coefficients can do."""

from typing import Any

from ewa_pymc.data.dataset import Schema
from ewa_pymc.runtime.types import Array


class Predictor:
    """A linear rule in the user's units. Subclasses hold the three attributes."""

    coef: Array
    intercept: float
    schema: Schema

    @property
    def features(self) -> tuple[str, ...]:
        """The columns' names."""
        return self.schema.features

    def predict(self, X: Any) -> Array:
        """Predict the response for new rows.

        Parameters
        ----------
        X : array-like of shape (rows, p)

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self.schema.encode(X) @ self.coef + self.intercept
