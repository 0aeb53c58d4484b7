"""Cells of a hundredth of a degree, about a kilometre, by which a layer's whereabouts are summed up.

A cell is one whole number, which counts along each column from south to north.
"""

from collections import Counter

import numpy as np

METRES_PER_DEGREE = 111_000
CELLS_PER_DEGREE = 100
COLUMN = 100_000  # more cells than lie between the poles
NOWHERE = np.iinfo(np.int64).min


def cell_of(places: np.ndarray) -> np.ndarray:
    """The cell of each longitude and latitude, or NOWHERE if they are not on Earth."""
    on_earth = (np.abs(places) <= [360, 90]).all(axis=1)
    column, row = np.floor(np.where(on_earth[:, None], places, 0) * CELLS_PER_DEGREE).astype(np.int64).T
    return np.where(on_earth, column * COLUMN + row + COLUMN // 2, NOWHERE)


def corner_of(cells: np.ndarray) -> np.ndarray:
    """The longitude and latitude of each cell's south-west corner."""
    column, row = np.divmod(cells, COLUMN)
    return np.column_stack([column, row - COLUMN // 2]) / CELLS_PER_DEGREE


def middle_of(cells: np.ndarray) -> np.ndarray:
    return corner_of(cells) + 0.5 / CELLS_PER_DEGREE


def with_neighbours(cells: np.ndarray, reach: int) -> np.ndarray:
    """The cells, and those up to `reach` cells away."""
    steps = np.arange(-reach, reach + 1)
    return np.unique(cells[cells != NOWHERE, None] + (steps[:, None] * COLUMN + steps).ravel())


def span_of(cells: np.ndarray) -> np.ndarray:
    """The least and the greatest column and row of the cells, as two rows. With no cell on Earth, it holds none."""
    places = np.column_stack(np.divmod(cells[cells != NOWHERE], COLUMN))
    return np.array([places.min(axis=0, initial=COLUMN), places.max(axis=0, initial=-COLUMN)])


def any_in_span(cells: np.ndarray, span: np.ndarray) -> bool:
    places = np.column_stack(np.divmod(cells, COLUMN))
    return bool(((span[0] <= places) & (places <= span[1])).all(axis=1).any())


def cells_and_rows(counts: Counter[int]) -> tuple[np.ndarray, np.ndarray]:
    """The cells in their order, and the rows in each."""
    cells, rows = np.array(sorted(counts.items()), np.int64).reshape(-1, 2).T
    return cells, rows
