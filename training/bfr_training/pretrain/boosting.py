"""Growing boosted trees on a training set whose labels may be coarse."""

from typing import Any

import numpy as np

from bfr_core.store.storage import Arrays
from bfr_training.best.trees import MAX_LEAVES, Trees
from bfr_training.pretrain.augmentation import clear_inputs, random_drop_masks
from bfr_training.pretrain.training_set import TrainingSet
from bfr_training.pretrain.tree_grower import TreeGrower

HYPERPARAMETERS: dict[str, Any] = {
    "extra_trees": True,  # random thresholds travel better between cities than the best ones
    "num_leaves": MAX_LEAVES,
    "feature_fraction": 0.2,
    "max_bin": 31,
    "learning_rate": 0.11,
    "lambda_l2": 20,
    "min_data_in_leaf": 20,
    "min_sum_hessian_in_leaf": 1,
    "max_delta_step": 3,
    "feature_pre_filter": False,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
ROUNDS = 200
DRAWS_PER_LABEL, MAX_ROWS = 0.7, 200_000
MIN_ROWS = 2_000
CONTINUED_EFFORT = 0.25  # for trees that only correct earlier ones


def fit_trees(
    grower: TreeGrower, examples: TrainingSet, effort: float, seed: int, earlier: Arrays | None = None
) -> Arrays:
    """Return `trees`, in LightGBM's own text, and the `bias` that they start from. They follow any `earlier` trees."""
    rng = np.random.default_rng(seed)
    size = int(np.clip(DRAWS_PER_LABEL * len(examples.weights), MIN_ROWS, MAX_ROWS))
    # Systematic resampling, so that no example comes more often than it must.
    drawn = np.searchsorted(examples.weights.cumsum(), (np.arange(size) + 0.5) / size)
    inputs, allowed = examples.inputs[drawn], examples.classes[drawn]
    clear_inputs(inputs, random_drop_masks(examples.is_pseudo_label[drawn], rng))
    if earlier:
        bias, effort, trees = earlier["bias"], CONTINUED_EFFORT * effort, Trees(earlier)
        start = np.concatenate([trees.logits(rows) for rows in np.array_split(inputs, size // MIN_ROWS)])
    else:
        bias = np.log((allowed / allowed.sum(axis=1, keepdims=True)).mean(axis=0) + 1e-5)
        start = np.tile(bias, (size, 1))
    options = HYPERPARAMETERS | {"num_class": len(bias), "seed": seed % 2**31}
    text = grower.grow(options, max(1, round(effort * ROUNDS)), inputs, start=start.astype("f4"), allowed=allowed)
    return {"trees": np.array(earlier["trees"].item() + text.item()) if earlier else text, "bias": bias}
