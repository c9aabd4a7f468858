import numpy as np
import pytest
from scipy.stats import binomtest

from cnnlab.analysis.findings import findings
from cnnlab.analysis.metrics import mcnemar, score


def titles(losses, gap=0.0, truth=None, labels=None):
    truth = np.arange(1000) % 2 if truth is None else truth
    metrics = score(
        np.eye(2, dtype="f4")[truth if labels is None else labels], truth, ["cat", "dog"]
    )
    history = [
        {"epoch": epoch, "val_loss": loss, "accuracy": 0.7 + gap, "val_accuracy": 0.7}
        for epoch, loss in enumerate(losses, start=1)
    ]
    return [one.title for one in findings(history, metrics | {"calibrated": True}, False)]


def test_findings_follow_the_numbers():
    assert titles([1, 0.8, 0.9, 1.2], gap=0.2) == ["Overfitting since epoch 2"]
    assert titles([1, 0.8, 0.8, 1.2], gap=0.2) == titles([1, 0.8, 0.9, 1.2]) == []
    assert titles([1, 0.8, 0.7, 0.6]) == ["Still improving at the end"]
    assert titles([1], labels=(np.arange(1000) % 4 == 1).astype(int)) == ["Weak class: dog"]
    assert titles([1], truth=np.arange(10) % 2) == ["The score is rough"]


@pytest.mark.parametrize(("wins", "losses"), [(0, 5), (10, 10), (30, 12), (2500, 2400)])
def test_the_paired_test_is_scipys_exact_binomial(wins, losses):
    first = np.array([True] * wins + [False] * losses + [True, False])
    second = np.array([False] * wins + [True] * losses + [True, False])
    assert mcnemar(first, second) == pytest.approx(binomtest(wins, wins + losses).pvalue)
