import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics as theirs
from sklearn.calibration import calibration_curve

from cnnlab.analysis.calibration import fit_temperature
from cnnlab.analysis.intervals import share_interval, sign_test, wilson_interval
from tests.helpers import scores_of

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 2, (3000, 8)).astype("f4")
TRUTH = np.array([RNG.choice(8, p=softmax(row.astype(float))) for row in LOGITS])


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_scores_agree_with_scikit_learn_when_a_class_is_absent():
    truth, probabilities, every = TRUTH.clip(1), softmax(LOGITS, axis=1), range(8)
    labels, ours = (
        probabilities.argmax(axis=1),
        scores_of("single_label", probabilities, truth, "abcdefgh"),
    )
    expected = {
        "accuracy": theirs.accuracy_score(truth, labels),
        "loss": theirs.log_loss(truth, probabilities, labels=every),
        "top5_accuracy": theirs.top_k_accuracy_score(truth, probabilities, k=5, labels=every),
        "balanced_accuracy": theirs.balanced_accuracy_score(truth, labels),
        "macro_f1": theirs.f1_score(truth, labels, average="macro"),
    }
    assert {key: ours[key] for key in expected} == pytest.approx(expected, rel=1e-5)
    assert ours["confusion"] == theirs.confusion_matrix(truth, labels).tolist()
    for_c = [
        part[2] for part in theirs.precision_recall_fscore_support(truth, labels, zero_division=0)
    ]
    assert [
        ours["per_class"]["c"][key] for key in ("precision", "recall", "f1", "count")
    ] == pytest.approx(for_c)
    assert ours["per_class"]["a"]["recall"] is None
    accuracy, confidence = calibration_curve(labels == truth, probabilities.max(axis=1), n_bins=15)
    assert [one["accuracy"] for one in ours["reliability"]] == pytest.approx(accuracy)
    counts = [one["count"] for one in ours["reliability"]]
    error = np.average(np.abs(accuracy - confidence), weights=counts)
    assert ours["calibration_error"] == pytest.approx(error, rel=1e-5)


@pytest.mark.parametrize(("right", "count"), [(0, 5), (93, 100), (10_000, 10_000)])
def test_the_interval_is_wilsons(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson_interval(right / count, count) == pytest.approx(list(expected), abs=1e-6)


@pytest.mark.parametrize("factor", [0.3, 1, 4])
def test_the_temperature_minimises_the_loss(factor):
    def loss(temperature):
        return theirs.log_loss(TRUTH, softmax(LOGITS.astype(float) * factor / temperature, axis=1))

    best = minimize_scalar(loss, bounds=(0.1, 10)).x
    assert fit_temperature(LOGITS * factor, TRUTH) == pytest.approx(best, rel=0.01)


def test_a_few_images_without_a_mistake_do_not_make_a_model_certain():
    logits = np.array([[1.0, 0.0]] * 8, "f4")
    temperature = fit_temperature(logits, np.zeros(8, int))
    assert softmax(logits[0] / temperature)[0] == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("right", [32, 40])
def test_siblings_that_share_their_fate_count_as_one_image(right):
    groups = np.arange(200) // 5
    expected = binomtest(right, 40).proportion_ci(method="wilson")
    assert share_interval(groups < right, groups) == pytest.approx(list(expected), abs=1e-6)


@pytest.mark.parametrize(("wins", "losses"), [(0, 5), (10, 10), (30, 12), (2500, 2400)])
def test_the_paired_test_is_scipys_exact_binomial_with_one_vote_for_a_group(wins, losses):
    first = np.array([1] * wins + [0] * losses + [1, 0])
    second = np.array([0] * wins + [1] * losses + [1, 0])
    expected, each = binomtest(wins, wins + losses).pvalue, np.arange(len(first))
    assert sign_test(first, second, each) == pytest.approx(expected)
    assert sign_test(*(one.repeat(3) for one in (first, second, each))) == pytest.approx(expected)
