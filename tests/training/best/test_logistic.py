import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from bfr_training.best.ensemble import Encoding
from bfr_training.best.logistic import Prior, fit_softmax


def test_the_fit_is_scikit_learns_logistic_regression():
    rng = np.random.default_rng(0)
    inputs, weights = rng.normal(size=(300, 5)).astype(np.float32), rng.uniform(0.5, 2, 300)
    labels = (inputs[:, :3] + rng.gumbel(size=(300, 3))).argmax(axis=1)
    encoding = Encoding(np.zeros((300, 3)), inputs, inputs[:, :0], np.zeros((300, 0), np.uint8))
    prior = Prior(inputs=0.5, embeddings=0, leaves=0, bias=3, gains=np.zeros(0))
    fit = fit_softmax(np.zeros((300, 3)), encoding, np.zeros((300, 3, 0)), np.eye(3)[labels], weights, prior)
    oracle = LogisticRegression(C=0.5**2 / (inputs.var(axis=0).sum() + 1)).fit(inputs, labels, weights)
    assert softmax(inputs @ fit.input_weights[:-1] + fit.input_weights[-1] + fit.bias, axis=1) == pytest.approx(
        oracle.predict_proba(inputs), abs=0.01
    )
