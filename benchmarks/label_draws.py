"""Three ways in which labels arrive, each as a random draw from a place's truth.

Every function takes `truth`, the class of each building by id, and `xy`, the positions of the same buildings in metres,
shape (n, 2). It returns the ids of the buildings whose label is given, in the order of `truth`.
"""

import numpy as np
import pandas as pd

BLOCK_METRES = 500
SCATTERED_SHARE, BLOCK_SHARE, PATCHY_SHARE = 0.2, 0.5, 0.4


def scattered(truth: pd.Series, xy: np.ndarray, rng: np.random.Generator) -> pd.Index:
    """Draw a fifth of the buildings, wherever they stand."""
    return truth.index[rng.permutation(len(truth)) < round(SCATTERED_SHARE * len(truth))]


def blocks(truth: pd.Series, xy: np.ndarray, rng: np.random.Generator) -> pd.Index:
    """Draw all the buildings in half of the blocks."""
    block, count = _block_numbers(xy)
    return truth.index[rng.permutation(count)[block] < int(BLOCK_SHARE * count)]


def patchy(truth: pd.Series, xy: np.ndarray, rng: np.random.Generator) -> pd.Index:
    """Draw all the buildings of some classes in each block. A class has a chance of two in five in each."""
    block, count = _block_numbers(xy)
    class_number, classes = pd.factorize(truth)
    return truth.index[rng.random((count, len(classes)))[block, class_number] < PATCHY_SHARE]


DRAWS = {"scattered": scattered, "blocks": blocks, "patchy": patchy}


def _block_numbers(xy: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the number of each building's square block, and how many blocks hold a building."""
    corners, numbers = np.unique(xy // BLOCK_METRES, axis=0, return_inverse=True)
    return numbers.ravel(), len(corners)
