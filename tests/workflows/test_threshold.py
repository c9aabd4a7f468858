import shutil
from pathlib import Path

import numpy as np

from tests.helpers import fashion, invoke, invoke_json, save


def test_predict_flags_what_the_threshold_was_measured_to_flag(quickstart, tiny):
    folder = Path(shutil.copytree(quickstart.folder, "runs/q"))
    point = invoke_json("threshold", "--class", "Shirt", "--recall", 0.9)
    assert (point["chosen_on"], point["measured_on"]) == ("validation", "test")
    assert point["recall"]["count"] >= 82 and point["recall"]["of"] == 100
    assert point["threshold"] < 0.5 and (folder / "threshold.png").exists()
    for number, pixels in enumerate(fashion("test")[0]):
        save(f"new/{number}.png", pixels)
    flagged = invoke_json("predict", "new", "--threshold", folder / "threshold.json")
    assert sum(one["flagged"] for one in flagged) == point["precision"]["of"]
    assert np.load(folder / "probabilities.npy").shape == (1000, 10)
    other = invoke("predict", "new", "--run", tiny.folder, "--threshold", folder / "threshold.json")
    assert other.exit_code == 2 and "another model" in other.stderr


def test_the_test_images_play_no_part_in_the_choice(quickstart):
    folder = Path(shutil.copytree(quickstart.folder, "runs/q"))
    words = "threshold", "--normal", "Bag", "--precision", 0.99
    before = invoke_json(*words)
    np.save(folder / "probabilities.npy", np.load(folder / "probabilities.npy")[::-1])
    after = invoke_json(*words)
    assert before["threshold"] == after["threshold"] and before["precision"] != after["precision"]


def test_too_few_examples_and_unclear_requests_are_refused(tiny_copy):
    assert "cannot support" in invoke("threshold", "--class", "Bag", "--recall", 0.95).stderr
    assert invoke("threshold", "--class", "Bag").exit_code == 2
