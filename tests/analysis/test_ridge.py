import numpy as np
import pytest
from sklearn.linear_model import Ridge

from cnnlab.analysis import ridge

RNG = np.random.default_rng(0)


def problem_of(count, width, noise=1.0):
    labels = RNG.integers(3, size=count)
    features = RNG.normal(0, 1, (3, width))[labels] + RNG.normal(0, noise, (count, width))
    targets, weights = labels[:, None] == np.arange(3), RNG.uniform(0.5, 2, count)
    groups, emphasis = RNG.integers(count // 2, size=count), RNG.uniform(1, 2, width)
    return ridge.Problem(
        features.astype("f4"), np.arange(count), targets, weights, groups, emphasis
    )


@pytest.mark.parametrize(("count", "width"), [(60, 200), (200, 30), (5000, 20)])
def test_the_fit_and_each_left_out_group_agree_with_scikit_learn(count, width):
    problem = problem_of(count, width)
    solution = ridge.solve(problem, penalty=0.5)
    inputs = np.column_stack([(problem.features - solution.mean) * solution.scale, np.ones(count)])
    targets = ridge.LOGIT_SCALE * (problem.targets - 0.5)

    def theirs(used):
        model = Ridge(0.5, fit_intercept=False)
        model.fit(inputs[used], (targets - targets.mean())[used], problem.weights[used])
        return model.predict(inputs) + targets.mean()

    assert np.allclose(
        solution.logits(problem.features, problem.rows), theirs(slice(None)), atol=2e-3
    )
    for group in (*problem.groups[:5], np.sort(problem.groups)[min(2048, count - 1)]):
        inside = problem.groups == group
        assert np.allclose(solution.left_out[inside], theirs(~inside)[inside], atol=2e-3)


def test_noisier_features_get_a_larger_penalty():
    clean, noisy = (ridge.solve(problem_of(300, 250, noise)).penalty for noise in (0.3, 8))
    assert clean < noisy
