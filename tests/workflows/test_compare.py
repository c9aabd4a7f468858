from pathlib import Path

from cnnlab.workflows.train import train
from tests.helpers import invoke, invoke_json


def test_runs_on_other_images_are_not_comparable_until_scored_on_one_set(quickstart, tiny):
    folders = quickstart.folder, tiny.folder
    assert "not comparable" in invoke("compare", *folders).stdout
    assert Path("runs/figures/compare.png").exists()
    best, worse = invoke_json("compare", *folders, "--data", "fashion_sample")["runs"]
    assert (best["accuracy"], worse["count"]) == (quickstart.metrics["accuracy"], 1000)
    assert worse["significant"] and worse["p_value"] < 1e-6


def test_only_differing_settings_are_listed_and_equal_models_are_noise(tiny, tiny_config):
    logged = train(tiny_config, ["train.tensorboard=true"])
    found = invoke_json("compare", tiny.folder, logged.folder)
    assert found["settings"] == {"train.tensorboard": [False, True]}
    assert (found["runs"][1]["p_value"], found["runs"][1]["significant"]) == (1, False)
    for split in ("train", "validation"):
        assert b"epoch_accuracy" in next(logged.folder.glob(f"tensorboard/{split}/*")).read_bytes()
