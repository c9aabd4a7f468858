import numpy as np

from cnnlab.reporting.findings import findings
from cnnlab.reporting.scores import evaluation
from tests.helpers import preset, scores_of

EVEN, RARE = np.arange(1000) % 2, (np.arange(1000) % 10 == 0).astype(int)


def metrics_of(truth, labels, classes=("cat", "dog")):
    return scores_of("single_label", np.eye(len(classes), dtype="f4")[labels], truth, classes)


def found(losses=(1,), gap=0.0, truth=EVEN, labels=None, settings=()):
    history = [
        {"epoch": epoch, "val_loss": loss, "accuracy": 0.7 + gap, "val_accuracy": 0.7}
        for epoch, loss in enumerate(losses, start=1)
    ]
    config = preset("mnist_cnn", "train.class_weights=none", "train.epochs=4", *settings)
    metrics = metrics_of(truth, truth if labels is None else labels)
    return {one.title: one.advice for one in findings(history, metrics, config)}


def test_findings_follow_the_numbers():
    assert list(found([1, 0.8, 0.9, 1.2], gap=0.2)) == ["Overfitting since epoch 2"]
    assert found([1, 0.8, 0.8, 1.2], gap=0.2) == found([1, 0.8, 0.9, 1.2]) == {}
    assert found([1, 0.8, 0.7, 0.6]) == {"Still improving at the end": "--set train.epochs=8"}
    assert list(found(labels=(np.arange(1000) % 4 == 1).astype(int))) == ["Weak class: dog"]
    assert list(found(truth=np.arange(10) % 2)) == ["The score is rough"]


def test_a_score_that_guessing_matches_is_the_first_finding_and_is_printed():
    titles = list(found([1, 0.8, 0.7, 0.6], truth=RARE, labels=0 * RARE))
    assert titles[0] == "No better than always answering the largest class" and len(titles) > 1
    assert "no better than guessing" in evaluation(metrics_of(RARE, 0 * RARE)).splitlines()[1]


def test_no_finding_advises_what_is_in_force():
    missing_dogs = {"truth": RARE, "labels": RARE * (np.arange(1000) < 500)}
    assert found(**missing_dogs)["Weak class: dog"] == "--set train.class_weights=balanced"
    assert not found(**missing_dogs, settings=["train.class_weights=balanced"])["Weak class: dog"]
    overfitting = [1, 0.8, 0.9, 1.2], 0.2
    settings = []
    while advice := found(*overfitting, settings=settings)["Overfitting since epoch 2"]:
        assert advice.removeprefix("--set ") not in settings
        settings.append(advice.removeprefix("--set "))
    assert len(settings) == 3


def test_a_class_with_few_images_shows_its_interval_and_one_with_none_says_so():
    truth = np.array([0] * 100 + [1] * 3)
    lines = evaluation(metrics_of(truth, truth, ("cat", "dog", "eel"))).splitlines()
    assert lines[-2].endswith("44% to 100%") and lines[-1].endswith("none scored")
    assert "No image was scored for eel." in lines
