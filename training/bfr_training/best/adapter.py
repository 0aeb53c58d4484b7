"""An adapter: a linear correction of the ensemble's log-probabilities, fitted to one city.

It is a logistic regression on the standardised inputs, the networks' embeddings and the trees' leaves. Its loss is
convex, so a few more labels move it only a little, where retraining a network or growing trees would change everything.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax

from bfr_core.schemes import Scheme
from bfr_core.storage import Arrays
from bfr_training.best.ensemble import Encoding
from bfr_training.best.prediction import Prediction
from bfr_training.best.trees import MAX_LEAVES

MAX_ITERATIONS, TOLERANCE = 120, 1e-6


@dataclass(frozen=True)
class Adapter:
    scheme: Scheme
    confusion: np.ndarray  # as Prediction.read_off takes it
    fine_of_types: np.ndarray  # as label_terms takes it
    trust: np.ndarray  # the factor on the log-probabilities before it
    weights: np.ndarray  # by feature and type; it may have no rows for the embeddings and the leaves
    bias: np.ndarray
    gains: np.ndarray  # of the label terms
    unlabelled: np.ndarray  # by type: 0 if it had labels, else the factor on the probability that it had before

    def applied(self, before: Prediction, encoding: Encoding, terms: np.ndarray | None = None) -> Prediction:
        """`before` is in the adapter's scheme."""
        logits = self.trust * before.log_probabilities + self.bias + _linear(encoding, self.weights)
        if terms is not None:
            logits = logits + terms @ self.gains
        # Labels of some classes say how those differ, and nothing of how common the others are.
        kept = before.probabilities * self.unlabelled
        labelled = softmax(np.where(self.unlabelled > 0, -np.inf, logits), axis=1)
        return replace(before, probabilities=kept + (1 - kept.sum(axis=1, keepdims=True)).clip(0) * labelled)

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "scheme"}


@dataclass(frozen=True)
class Prior:
    """How far each part may move a logit, as the standard deviation of a Gaussian prior."""

    inputs: float
    embeddings: float
    leaves: float
    bias: float
    gains: np.ndarray


def fit_softmax(
    start: np.ndarray, encoding: Encoding, terms: np.ndarray, targets: np.ndarray, weights: np.ndarray, prior: Prior
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """What to add to the `start` logits so that they fit the `targets`, which are distributions.

    Returns the weights of the features, the bias that centres those, the bias that was learned, and the terms' gains.
    """
    blocks = [(encoding.inputs, prior.inputs)] + ([(encoding.embeddings, prior.embeddings)] if prior.embeddings else [])
    dense = np.hstack([block for block, _ in blocks])
    leaves = _one_hot(encoding.leaves if prior.leaves else encoding.leaves[:, :0])
    # Each block is centred, and scaled so that its features together have the prior's deviation.
    share = (weights / weights.sum()).astype(np.float32)
    mean = np.concatenate([share @ dense, share @ leaves])
    scales = [np.full(block.shape[1], deviation / np.sqrt(block.var(axis=0).sum() + 1)) for block, deviation in blocks]
    scales.append(np.full(leaves.shape[1], prior.leaves / np.sqrt(encoding.leaves.shape[1] + 1)))
    scale, types = np.concatenate(scales).astype(np.float32)[:, None], targets.shape[1]
    weighted = (weights[:, None] * targets).astype(np.float32)

    def unpacked(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        features, bias, gains = np.split(flat.astype(np.float32), [len(scale) * types, (len(scale) + 1) * types])
        return scale * features.reshape(-1, types), prior.bias * bias, (prior.gains * gains).astype(np.float32)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        features, bias, gains = unpacked(flat)
        linear = dense @ features[: dense.shape[1]] + leaves @ features[dense.shape[1] :] - mean @ features
        log_probabilities = log_softmax(start.astype(np.float32) + linear + bias + terms @ gains, axis=1)
        error = np.exp(log_probabilities) * weighted.sum(axis=1, keepdims=True) - weighted
        by_feature = scale * (np.vstack([dense.T @ error, leaves.T @ error]) - np.outer(mean, error.sum(axis=0)))
        gradient = [by_feature.ravel(), prior.bias * error.sum(axis=0), prior.gains * np.tensordot(error, terms, 2)]
        return flat @ flat / 2 - (log_probabilities * weighted).sum(dtype=float), flat + np.concatenate(gradient)

    nothing = np.zeros((len(scale) + 1) * types + len(prior.gains))
    options = {"maxiter": MAX_ITERATIONS, "ftol": TOLERANCE, "maxcor": 5}
    features, bias, gains = unpacked(minimize(loss, nothing, jac=True, method="L-BFGS-B", options=options).x)
    return features, -mean @ features, bias, gains


def _linear(encoding: Encoding, weights: np.ndarray) -> np.ndarray:
    """A block counts where both the weights and the encoding have it: there are no leaves without LightGBM."""
    logits = np.zeros((len(encoding.inputs), weights.shape[1]), np.float32)
    for block in (encoding.inputs, encoding.embeddings, _one_hot(encoding.leaves)):
        if len(weights) >= block.shape[1]:
            logits, weights = logits + block @ weights[: block.shape[1]], weights[block.shape[1] :]
        else:
            break
    return logits


def _one_hot(leaves: np.ndarray) -> csr_array:
    rows, trees = leaves.shape
    columns = (leaves + np.arange(trees, dtype=np.int32) * MAX_LEAVES).ravel()
    starts = np.arange(rows + 1, dtype=np.int32) * trees
    return csr_array((np.ones(leaves.size, np.float32), columns, starts), (rows, trees * MAX_LEAVES))
