import numpy as np
import pytest
from sklearn.linear_model import Ridge

from linkscent.model.regression import fit_conditional_logit, ridge


def test_recovers_planted_weights_and_stays_near_a_prior_under_a_heavy_penalty():
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(6000, 3, 2)) * [1, 10]).astype(np.float32)
    utilities = np.pad(features @ [1.5, -0.1] - 1, ((0, 0), (0, 1)))  # the fourth choice is none
    chosen = (utilities + rng.gumbel(size=utilities.shape)).argmax(axis=1)[:, None] == np.arange(3)
    arguments = features.reshape(-1, 2), np.repeat(np.arange(6000, dtype=np.int32), 3), chosen.ravel()
    choice = fit_conditional_logit(*arguments, 0.1)
    assert choice.weights == pytest.approx([1.5, -0.1, -1], rel=0.1)
    assert choice.probabilities(*arguments[:2]).sum() == pytest.approx(chosen.sum(), rel=0.01)
    opposite = (-arguments[0], *arguments[1:])
    assert fit_conditional_logit(*opposite, 0.1, choice).weights == pytest.approx([-1.5, 0.1, -1], rel=0.1)
    assert fit_conditional_logit(*opposite, 1e9, choice).weights == pytest.approx(choice.weights, rel=0.01)


@pytest.mark.parametrize("shape", [(5, 40), (40, 5)])
def test_ridge_agrees_with_scikit_learn_whether_solved_over_rows_or_columns(shape):
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=shape), rng.normal(size=shape[0])
    expected = Ridge(0.7, fit_intercept=False).fit(inputs, targets).coef_
    np.testing.assert_allclose(ridge(inputs, targets, 0.7), expected, rtol=1e-5)
    assert ridge(inputs[:0], targets[:0], 0.7).tolist() == [0] * shape[1]
