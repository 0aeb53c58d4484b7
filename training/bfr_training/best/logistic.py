"""Multinomial logistic regression on an encoding, with an offset, soft targets and a Gaussian prior.

scikit-learn's takes neither an offset nor terms whose weight all the classes share.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from bfr_training.best.ensemble import Encoding
from bfr_training.best.trees import MAX_LEAVES

OPTIONS = {"ftol": 1e-6, "maxcor": 5}
# The last iterations change few types, so a fit on many leaves gets fewer of them.
MIN_ITERATIONS, MAX_ITERATIONS, LEAF_VISITS = 45, 120, 150_000_000


@dataclass(frozen=True)
class Prior:
    """How far each part may move a logit, as a standard deviation. 0 leaves a block out."""

    inputs: float
    embeddings: float
    leaves: float
    bias: float
    gains: np.ndarray


class Fit(NamedTuple):
    # By feature and type, with a last row that centres the block on the examples.
    input_weights: np.ndarray
    embedding_weights: np.ndarray
    leaf_weights: np.ndarray
    bias: np.ndarray
    gains: np.ndarray


def blocks_of(encoding: Encoding) -> tuple[np.ndarray, np.ndarray, csr_array]:
    """The inputs, the embeddings, and the leaves as one-hot columns."""
    rows, trees = encoding.leaves.shape
    columns = (encoding.leaves + np.arange(trees, dtype=np.int32) * MAX_LEAVES).ravel()
    starts = np.arange(rows + 1, dtype=np.int32) * trees
    leaves = csr_array((np.ones(len(columns), np.float32), columns, starts), (rows, trees * MAX_LEAVES))
    return encoding.inputs, encoding.embeddings, leaves


def fit_softmax(
    offset: np.ndarray, encoding: Encoding, terms: np.ndarray, targets: np.ndarray, weights: np.ndarray, prior: Prior
) -> Fit:
    """What to add to the `offset` logits so that they fit the `targets`, which are distributions."""
    deviations = prior.inputs, prior.embeddings, prior.leaves
    blocks = [block if of else block[:, :0] for block, of in zip(blocks_of(encoding), deviations, strict=True)]
    means = [(weights / weights.sum()).astype(np.float32) @ block for block in blocks]
    # Each block is scaled so that its features together have the prior's deviation.
    variances = blocks[0].var(axis=0).sum(), blocks[1].var(axis=0).sum(), encoding.leaves.shape[1]
    scales = [float(deviation / np.sqrt(of + 1)) for deviation, of in zip(deviations, variances, strict=True)]
    types, offset = targets.shape[1], offset.astype(np.float32)
    ends = np.cumsum([*(block.shape[1] * types for block in blocks), types])
    weighted = (weights[:, None] * targets).astype(np.float32)

    def unpacked(flat: np.ndarray) -> Fit:
        *by_block, bias, gains = np.split(flat.astype(np.float32), ends)
        features = (scale * of.reshape(-1, types) for scale, of in zip(scales, by_block, strict=True))
        inputs, embeddings, leaves = (np.vstack([of, -mean @ of]) for of, mean in zip(features, means, strict=True))
        return Fit(inputs, embeddings, leaves, prior.bias * bias, (prior.gains * gains).astype(np.float32))

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        fit = unpacked(flat)
        linear = sum(block @ of[:-1] + of[-1] for block, of in zip(blocks, fit[:3], strict=True))
        log_probabilities = log_softmax(offset + linear + fit.bias + terms @ fit.gains, axis=1)
        error = np.exp(log_probabilities) * weighted.sum(axis=1, keepdims=True) - weighted
        total = error.sum(axis=0)
        gradients = [
            scale * (block.T @ error - np.outer(mean, total)).ravel()
            for block, mean, scale in zip(blocks, means, scales, strict=True)
        ]
        gradients += [prior.bias * total, prior.gains * np.tensordot(error, terms, 2)]
        return flat @ flat / 2 - (log_probabilities * weighted).sum(dtype=float), flat + np.concatenate(gradients)

    nothing = np.zeros(ends[-1] + len(prior.gains))
    iterations = int(np.clip(LEAF_VISITS / (blocks[2].size + 1), MIN_ITERATIONS, MAX_ITERATIONS))
    return unpacked(minimize(loss, nothing, jac=True, method="L-BFGS-B", options=OPTIONS | {"maxiter": iterations}).x)
