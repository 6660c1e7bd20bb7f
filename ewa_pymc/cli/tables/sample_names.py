"""Name a file's rows, for the checks that list them."""

from collections.abc import Collection

import pandas as pd

from ewa_pymc.cli.tables.table import Table
from ewa_pymc.data.columns import Column


def sample_names(table: Table, used: Collection[str]) -> pd.Index:
    """From the first unused column with a different label in each row; or else the rows' numbers.

    A column of numbers counts only if it comes first, or the file declares it as its index.
    """
    declared = table.find(table.index_names)
    for place in [*declared, *range(len(table.names))]:
        if table.names[place] in used:
            continue
        column = Column(table.names[place], table.text([place]).iloc[:, 0])
        is_named = column.is_identifier() and (column.codes >= 0).all()
        if is_named and (place in (0, *declared) or not column.is_numeric()):
            return column.labels[column.codes]
    return table.rows
