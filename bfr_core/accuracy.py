"""The papers' measures of accuracy, from a confusion matrix whose rows are predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

RESAMPLES = 400
Z = 1.96  # intervals are of 95%


def confusion_matrix(predicted: np.ndarray, true: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(predicted * classes + true, minlength=classes**2).reshape(classes, classes)


def assess(matrix: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """Overall accuracy, kappa and macro-F1, and each class's figures. What is undefined is None."""
    total, right = matrix.sum(), np.diag(matrix)
    predicted, true = matrix.sum(axis=1), matrix.sum(axis=0)
    chance = predicted @ true / total
    return {
        "count": int(total),
        "accuracy": _ratio(right.sum(), total),
        "kappa": _ratio(right.sum() - chance, total - chance),
        "macro_f1": _macro_f1(matrix),
        "classes": {
            name: {
                "support": int(true[i]),
                "users_accuracy": _ratio(right[i], predicted[i]),
                "producers_accuracy": _ratio(right[i], true[i]),
                "f1": _ratio(2 * right[i], predicted[i] + true[i]),
            }
            for i, name in enumerate(classes)
        },
        "confusion_matrix": matrix.tolist(),
    }


def assess_with_intervals(
    predicted: np.ndarray, true: np.ndarray, groups: np.ndarray, classes: Sequence[str], independent: int | None = None
) -> dict[str, Any]:
    """Neighbours err together, so the intervals come from resampling whole groups, numbered from 0.

    That says nothing where the groups are few or all is right, so accuracy's is never narrower than Wilson's
    for so many `independent` labels, which by default they all are.
    """
    rng, size, cells = np.random.default_rng(0), len(classes), predicted * len(classes) + true
    figures = []
    for _ in range(RESAMPLES):
        times = np.bincount(rng.integers(groups.max() + 1, size=groups.max() + 1), minlength=groups.max() + 1)
        matrix = np.bincount(cells, times[groups], size**2).reshape(size, size)
        figures.append((matrix.trace() / matrix.sum(), _macro_f1(matrix)))
    accuracy, macro_f1 = np.percentile(figures, (2.5, 97.5), axis=0).T.tolist()
    low, high = wilson_interval(np.mean(predicted == true), independent or len(true))
    return assess(confusion_matrix(predicted, true, size), classes) | {
        "accuracy_interval": [min(accuracy[0], low), max(accuracy[1], high)],
        "macro_f1_interval": macro_f1,
    }


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    middle = (share + Z**2 / (2 * count)) / (1 + Z**2 / count)
    reach = Z * np.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2)) / (1 + Z**2 / count)
    return float(max(middle - reach, 0)), float(min(middle + reach, 1))


def _macro_f1(matrix: np.ndarray) -> float:
    predicted, true = matrix.sum(axis=1), matrix.sum(axis=0)
    return float(np.mean(2 * np.diag(matrix)[true > 0] / (predicted + true)[true > 0]))


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
