"""The papers' measures of accuracy, from a confusion matrix whose rows are predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np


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
        "macro_f1": float(np.mean(2 * right[true > 0] / (predicted + true)[true > 0])),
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


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
