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


def test_another_kind_of_optimizer_is_one_row_and_many_runs_are_listed_downwards(quickstart, tiny):
    settings = invoke_json("compare", quickstart.folder, tiny.folder)["settings"]
    assert [key for key in settings if "optimizer" in key] == ["train.optimizer.name"]
    many = [quickstart.folder, tiny.folder] * len(settings)
    lines = invoke("compare", *many).stdout.splitlines()
    assert next(line for line in lines if line.startswith("Setting")).split()[1:] == list(settings)
