import csv
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit
from sklearn import metrics as theirs
from sklearn.linear_model import LogisticRegression

import cnnlab
from cnnlab.analysis.calibration import fit_platt
from cnnlab.tasks.registry import TASKS
from cnnlab.workflows.train import train
from tests.helpers import Notes, fashion, invoke, invoke_json, save, scores_of

RNG = np.random.default_rng(0)
LOGITS = RNG.normal([-1, -3, 0, -60], 2, (3000, 4)).astype("f4")
TRUTH = RNG.random(LOGITS.shape) < expit(LOGITS)
NAMES = {1: "trouser", 7: "sneaker", 8: "bag"}


def test_scores_agree_with_scikit_learn_with_ties_and_an_absent_label():
    probabilities = expit(LOGITS).round(2)
    ours = scores_of("multi_label", probabilities, TRUTH, "abcd", thresholds=[0.4] * 4)
    truth, chances = TRUTH[:, :3], probabilities[:, :3]
    chosen = chances >= np.array(0.4)
    assert ours["mean_average_precision"] == pytest.approx(
        theirs.average_precision_score(truth, chances)
    )
    assert ours["macro_f1"] == pytest.approx(theirs.f1_score(truth, chosen, average="macro"))
    assert ours["exact_match"] == pytest.approx(theirs.accuracy_score(truth, chosen))
    rows = [[ours["per_class"][name][key] for name in "abc"] for key in ("precision", "recall")]
    assert np.allclose(rows, theirs.precision_recall_fscore_support(truth, chosen)[:2])
    assert ours["per_class"]["d"]["average_precision"] is None


def test_the_chance_baseline_is_what_random_rankings_score():
    truth = np.array([[1, 0], [1, 1], [0, 1], [0, 1], [0, 0]], bool)
    ours = scores_of("multi_label", truth / 2 + 0.2, truth, "ab", thresholds=[0.5] * 2)
    every = [np.column_stack([order, order]) for order in permutations(range(5))]
    expected = np.mean([theirs.average_precision_score(truth, ranks) for ranks in every])
    assert ours["chance_baseline"] == pytest.approx(expected)


def test_the_intervals_cover_the_score_of_the_whole():
    def scores(rows):
        return scores_of("multi_label", expit(LOGITS[rows]), TRUTH[rows], "abcd", None, [0.4] * 4)

    whole, parts = scores(slice(None)), [scores(slice(at, None, 20)) for at in range(20)]
    for key in ("mean_average_precision", "macro_f1"):
        intervals = np.array([part[f"{key}_interval"] for part in parts])
        assert ((intervals[:, 0] <= whole[key]) & (whole[key] <= intervals[:, 1])).sum() >= 17
        assert np.ptp(intervals, axis=1).mean() < 0.25


def test_calibration_is_a_logistic_regression_for_each_label():
    bent = 2 * LOGITS[:, :3] + [1, 0, -1]
    slopes, shifts = fit_platt(bent, TRUTH[:, :3])
    for at in range(3):
        fitted = LogisticRegression(alpha=0).fit(bent[:, [at]], TRUTH[:, at])
        expected = fitted.coef_.item(), fitted.intercept_.item()
        assert (slopes[at], shifts[at]) == pytest.approx(expected, abs=0.03)


def test_a_rare_label_gets_a_lower_threshold_that_raises_its_f1():
    task = TASKS["multi_label"]
    fitted = task.calibrate(LOGITS[:1000], TRUTH[:1000], None)
    probabilities = task.probabilities(fitted.applied(LOGITS[1000:]))
    f1 = [
        theirs.f1_score(TRUTH[1000:, 1], task.decide(probabilities, thresholds)[:, 1])
        for thresholds in (fitted.thresholds, [0.5] * 4)
    ]
    assert fitted.thresholds[1] < fitted.thresholds[2] and f1[0] > f1[1]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Two garments side by side, of which up to two are among the three labels."""
    folder, (images, labels) = tmp_path_factory.mktemp("pairs"), fashion()
    rows = np.flatnonzero(np.isin(labels, [*NAMES, 0, 2]))[:1400].reshape(-1, 2)
    lines = ["file," + ",".join(NAMES.values())]
    for number, pair in enumerate(rows):
        save(folder / f"{number}.png", np.hstack(images[pair]))
        lines.append(",".join([f"{number}.png", *(str(int(one in labels[pair])) for one in NAMES)]))
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"


@pytest.fixture(scope="module")
def run(table, tmp_path_factory):
    settings, out = (
        [f"data.source={table}", "train.batch_size=32"],
        tmp_path_factory.mktemp("multi"),
    )
    trained = train("quickstart", settings, out / "run", notes := Notes())
    assert "multi-label" in notes.text.lower()
    return trained


def test_a_table_of_several_labels_trains_and_its_scores_are_the_models(run, table):
    assert run.metrics["mean_average_precision"] > 0.9 and "accuracy" not in run.metrics
    model, rows = cnnlab.load(run), run.predictions
    answers = model.predict([table.parent / row["image"] for row in rows])
    assert [one.label for one in answers] == [row["label"] for row in rows]
    assert {len(one.labels) for one in answers} >= {0, 1, 2}
    truth = [[name in row["truth"] for name in model.classes] for row in rows]
    chances = [[dict(one.top)[name] for name in model.classes] for one in answers]
    assert run.metrics["mean_average_precision"] == pytest.approx(
        theirs.average_precision_score(truth, chances)
    )
    assert list(model.metadata.thresholds) == run.record.calibration["thresholds"]
    assert Image.open(run.folder / "confusion.png").width > 500


def test_every_command_takes_the_run(run, table):
    picture, where = table.parent / "0.png", ("--run", run.folder)
    assert isinstance(invoke_json("predict", picture, *where)[0]["labels"], list)
    assert "=>" in invoke("predict", picture, *where).stdout
    invoke("predict", picture, *where, "--csv", "p.csv", "--grid", "p.png")
    assert "labels" in next(csv.DictReader(Path("p.csv").read_text().splitlines()))
    assert "Test mean average precision" in invoke("evaluate", run.folder).stdout
    assert invoke_json("evaluate", run.folder, "--data", table)["count"] == run.metrics["count"]
    assert invoke_json("check", table)["images"] == 700
    longer = cnnlab.resume(run, epochs=5)
    assert "points" in invoke("compare", run.folder, longer.folder).stdout
    space = "sweep={method: grid, space: {train.skip_easy: [0, 0.3]}}"
    for words in (
        ("explain", picture, *where, "--class", "bag"),
        ("report", longer.folder),
        ("compare", run.folder, longer.folder, "--data", table),
        ("export", run.folder, "--format", "keras"),
        ("export", run.folder, "--format", "onnx", "--int8"),
        ("sweep", run.folder / "config.yaml", "--set", space, "--set", "train.epochs=1"),
    ):
        assert (result := invoke(*words)).exit_code == 0, result.stderr
    assert cnnlab.load("run-int8.onnx").metadata == cnnlab.load(run).metadata


def test_it_trains_with_weights_mixing_and_no_validation(table, tiny_config, tiny):
    settings = ["train.class_weights=balanced", "augment.mixup=0.2", "data.validation=0"]
    run = train(tiny_config, [f"data.source={table}", *settings])
    assert cnnlab.load(run).metadata.thresholds == (0.5,) * 3
    assert "cannot be compared" in invoke("compare", run.folder, tiny.folder).stderr
