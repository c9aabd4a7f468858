import json
import random
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cnnlab
from cnnlab import backend
from cnnlab.data.sources.builtin import SAMPLE
from cnnlab.workflows.explain import explain, inspect
from scripts.benchmarks.kill_and_resume import outcome
from tests.helpers import fashion

BUILDERS = """
import keras
from keras import layers

def nested(images, classes):
    body = keras.Sequential([layers.Conv2D(8, 3, activation="relu"), layers.MaxPooling2D()])
    return layers.Dense(classes)(layers.Dropout(0.2)(layers.Flatten()(body(images))))

def with_lambda(images, classes):
    return nested(layers.Lambda(lambda x: x * 2)(images), classes)

def with_softmax(images, classes):
    return layers.Dense(classes, activation="softmax")(layers.Flatten()(images))

def unexportable(images, classes):
    return nested(layers.Conv2D(4, 3, activation="gelu")(images), classes)
"""


@pytest.fixture
def custom():
    Path("own.py").write_text(BUILDERS)
    yield lambda name: {"model": {"name": "custom", "builder": f"own:{name}"}}
    sys.modules.pop("own", None)


def test_training_is_silent_calls_back_and_leaves_no_state(tiny_config, capfd):
    backend.start()
    import keras
    import tensorflow as tf

    epochs, state = [], random.getstate()
    callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: epochs.append(epoch))
    run = cnnlab.train(
        Path(tiny_config), {"train.epochs": 2, "runtime.precision": "bfloat16"}, [callback]
    )
    assert epochs == [0, 1] and cnnlab.evaluate(run) == cnnlab.evaluate() == run.metrics
    assert capfd.readouterr() == ("", "")
    assert keras.config.dtype_policy().name == "float32" and random.getstate() == state
    assert tf.random.normal([2]).shape == (2,)  # It would raise with op determinism left on.


def test_paths_images_and_arrays_give_the_same_answer(quickstart):
    model, path = cnnlab.load(quickstart), SAMPLE / "bag.png"
    image = Image.open(path)
    found = model.predict([path, str(path), image, np.asarray(image), np.asarray(image) / 255])
    assert {one.label for one in found} == {"Bag"} and np.ptp(
        [one.confidence for one in found]
    ) < 1e-5
    assert [len(model.predict(x)) for x in (fashion()[0][0], fashion()[0][:5])] == [1, 5]


def test_predicting_many_pictures_holds_few_of_them(tiny):
    alive, most = weakref.WeakValueDictionary(), 0

    def pictures():
        nonlocal most
        for number in range(3000):
            alive[number] = picture = np.zeros((28, 28), np.uint8)
            most = max(most, len(alive))
            yield picture

    found = cnnlab.load(tiny).predict(pictures())
    assert len(found) == 3000 and most < 1000 and found[0].pixels is None


def test_a_custom_builder_runs_in_train_only(tiny_config, custom):
    run = cnnlab.train(tiny_config, custom("nested"))
    assert (
        outcome(cnnlab.train(tiny_config, custom("nested")).folder)[1:] == outcome(run.folder)[1:]
    )
    Path("own.py").unlink()
    del sys.modules["own"]
    assert cnnlab.resume(run, epochs=5).metrics["accuracy"] > 0.4
    assert explain(run, [str(SAMPLE / "bag.png")])[0].heat.shape == (28, 28)
    assert inspect(run, str(SAMPLE / "bag.png")).first_kernel.shape == (3, 3, 1, 8)

    record = json.loads((run.folder / "run.json").read_text())
    record["architecture"] = record["architecture"].replace("keras.layers", "this", 1)
    (run.folder / "run.json").write_text(json.dumps(record))
    with pytest.raises(cnnlab.CnnlabError, match="damaged"):
        cnnlab.resume(run, epochs=5)
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("with_lambda", "uses Lambda"),
        ("with_softmax", "logits"),
        ("unexportable", "exported"),
        ("typo", "load"),
    ],
)
def test_an_unfit_builder_is_refused_before_training(tiny_config, custom, name, message):
    with pytest.raises(cnnlab.CnnlabError, match=message):
        cnnlab.train(tiny_config, custom(name))
    assert not Path("runs").exists()


def test_arrays_and_a_dictionary_train_and_the_run_can_be_resumed():
    images, labels = (part[:300] for part in fashion())
    config = {
        "data": {"source": (images, labels), "validation": 0.2},
        "model": {"blocks": [{"filters": 8}]},
        "train": {"epochs": 1, "optimizer": {"name": "sgd", "momentum": 0.9}},
    }
    run = cnnlab.train(config)
    assert run.config.train.optimizer.momentum == 0.9 and sum(run.record.counts.values()) == 300
    assert len(cnnlab.resume(run, epochs=2).record.history) == 2
    named = {"x_train": images, "y_train": labels, "x_test": fashion("test")[0][:50]}
    run = cnnlab.train(named | {"y_test": fashion("test")[1][:50]}, {"train.epochs": 2})
    assert run.metrics["count"] == 50
    for wrong, message in (((images,), "images, labels"), (config | {"trian": 1}, "'train'")):
        with pytest.raises(cnnlab.CnnlabError, match=message):
            cnnlab.train(wrong)
