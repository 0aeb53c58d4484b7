"""Sums by group, to which batch after batch is added."""

import pandas as pd


class RunningSum:
    """It holds at most about twice the rows of its groups, and takes a time in proportion to the rows added."""

    def __init__(self) -> None:
        self._parts: list[pd.DataFrame] = []
        self._groups = self._unsummed = 0

    def add(self, rows: pd.DataFrame) -> None:
        """Takes rows that are indexed by their groups."""
        self._parts.append(sums_by_group(rows))
        self._unsummed += len(self._parts[-1])
        if self._unsummed > self._groups:
            self.sums()

    def sums(self) -> pd.DataFrame:
        if len(self._parts) > 1:
            self._parts = [sums_by_group(pd.concat(self._parts))]
        self._groups, self._unsummed = len(self._parts[0]), 0
        return self._parts[0]

    @property
    def groups(self) -> int:
        """How many there are at least."""
        return self._groups


def sums_by_group(rows: pd.DataFrame) -> pd.DataFrame:
    """By index. A sum that has a null among its terms is null."""
    sums, nulls = rows.groupby(level=rows.index.names).sum(), rows.isna()
    return sums.mask(nulls.groupby(level=rows.index.names).any()) if nulls.any(axis=None) else sums
