import io
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import cnnlab
from cnnlab.data.sources.builtin import SAMPLE
from cnnlab.inference.sorting import _folder_names
from tests.helpers import (
    ROOT,
    fashion,
    invoke,
    invoke_json,
    save,
    texture,
    write_classes,
    write_images,
)


@pytest.fixture(scope="module")
def garments(tmp_path_factory, published_weights):
    folder = write_classes(tmp_path_factory.mktemp("garments") / "d", 150, names=("trouser", "猫"))
    weights = published_weights("mobilenetv3_large")
    settings = {"model.name": "mobilenetv3_large", "model.weights": weights, "data.size": 96}
    return cnnlab.train(folder, settings, out=folder.with_name("run"))


def test_foreign_pictures_are_marked_and_few_of_the_models_own(garments):
    model, (images, labels) = cnnlab.load(garments), fashion("test")
    own = model.predict(images[np.isin(labels, (1, 7))])
    noise = np.random.default_rng(0).integers(0, 256, (28, 28), np.uint8)
    foreign = [noise, 0 * noise, 0 * noise + 255, *map(texture, range(20))]
    assert np.mean([one.unfamiliar for one in own]) <= 0.05
    assert all(one.unfamiliar for one in model.predict(foreign))


def test_a_program_that_runs_the_onnx_file_gets_the_same_probabilities(garments):
    session = onnxruntime.InferenceSession(garments.folder / "model.onnx")
    pixels = np.dstack([texture(0, 96)] * 3)
    first = session.run(None, {"image": pixels[None].astype("f4")})[0]
    assert session.get_outputs()[0].name == "probabilities"
    assert first.max() == pytest.approx(cnnlab.load(garments).predict(pixels)[0].confidence)


def test_a_model_of_format_1_says_that_it_cannot_tell():
    answers = invoke_json("predict", SAMPLE / "bag.png", "--run", ROOT / "tests/runs/format1")
    assert answers[0]["unfamiliar"] is None


def test_sorting_copies_each_picture_once_and_never_overwrites(garments):
    for folder in ("a", "b"):
        write_images(f"new/{folder}", 1, 1, start=300 + (folder == "b"))[0].rename(
            f"new/{folder}/x.png"
        )
    write_images("new", 7, 1, start=300)
    save("new/odd.png", texture(0))
    Path("new/empty.png").touch()
    words = "predict", "new", "--run", garments.folder, "--sort", "sorted"
    assert invoke(*words).exit_code == 1
    found = sorted(path.relative_to("sorted").as_posix() for path in Path("sorted").rglob("*.png"))
    assert found == ["_unfamiliar/odd.png", "trouser/x-2.png", "trouser/x.png", "猫/7_300.png"]
    assert len(list(Path("new").rglob("*.png"))) == 5 and invoke(*words).exit_code == 2
    invoke(*words[:-1], "doubts", "--min-confidence", 1)
    assert {path.name for path in Path("doubts").iterdir()} == {"_doubtful", "_unfamiliar"}


def test_class_names_become_safe_and_distinct_folders():
    names = _folder_names(["../up", "A", "a", "nul", "_doubtful", "."]).values()
    assert list(names) == ["_._up", "A", "a-2", "_nul", "_doubtful-2", "_"]


def test_bytes_and_open_files_are_pictures_and_can_be_embedded(quickstart):
    model, path = cnnlab.load(quickstart), SAMPLE / "bag.png"
    with path.open("rb") as file:
        given = [path, path.read_bytes(), io.BytesIO(path.read_bytes()), Image.open(path)]
        assert {one.label for one in [*model.predict(given), *model.predict(file)]} == {"Bag"}
    assert model.predict(b"junk")[0].error == "not an image in a known format"
    images, labels = (part[:300] for part in fashion("test"))
    features = model.embed(images)
    distances = np.linalg.norm(features[:, None] - features, axis=2) + 1e9 * np.eye(300)
    assert features.shape == (300, 64) and (labels[distances.argmin(axis=1)] == labels).mean() > 0.7
    with pytest.raises(cnnlab.CnnlabError, match="Cannot read"):
        model.embed("missing.png")
