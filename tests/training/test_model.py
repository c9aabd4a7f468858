import numpy as np
import pytest

from cnnlab.errors import ConfigError
from cnnlab.models import weights
from cnnlab.models.networks import build_network
from cnnlab.models.spec import ModelSpec
from cnnlab.training.model import TrainingModel
from cnnlab.training.optimizers.building import Rate
from cnnlab.workflows.summary import summary
from cnnlab.workflows.train import train
from tests.helpers import preset


def test_a_lone_image_trains_the_same_beside_its_copy():
    def after_a_step(batch_size):
        settings = ["data.task=single_label", "train.optimizer=sgd", "model.whiten=false"]
        settings.append("model.activation=silu")  # At ReLU's corner, rounding decides the gradient.
        config = preset("quickstart", f"train.batch_size={batch_size}", *settings)
        network = build_network(config.model, ModelSpec((28, 28, 1), 10, fast=True, tf_layers=True))
        model = TrainingModel(network, config, 1, Rate(config.train, 9), xla=False)
        # No two pixels are equal, as a max-pool may pass its gradient to either of those.
        image = np.random.default_rng(0).uniform(0, 255, (1, 28, 28, 1)).astype("f4")
        model.train_on_batch({"image": image}, np.eye(1, 10, dtype="f4"))
        return model.doubles, weights.read(weights.model_variables(network))

    (doubled, ours), (also_doubled, theirs) = after_a_step(1), after_a_step(2)
    assert doubled and not also_doubled
    for name, expected in theirs.items():
        assert np.abs(ours[name] - expected).max() < 1e-3, name


def test_epochs_are_shared_among_the_scales_and_the_last_has_the_full_size():
    def scales(epochs):
        train = preset("quickstart", "train.scales=[0.5,0.75,1]", f"train.epochs={epochs}").train
        return [train.scale_in(epoch) for epoch in range(epochs)]

    assert (scales(1), scales(2)) == ([1], [0.75, 1])
    assert scales(6) == [0.5, 0.5, 0.75, 0.75, 1, 1]


def test_the_network_trains_on_shrunk_pictures_and_is_validated_on_whole_ones(monkeypatch):
    sides, logits = [], TrainingModel.logits

    def noting(model, images, training):
        sides.append((images.shape[1], training))
        return logits(model, images, training)

    monkeypatch.setattr(TrainingModel, "logits", noting)
    run = train("quickstart", ["train.scales=[0.75,1]", "train.epochs=2", "data.limit=2000"])
    assert list(dict.fromkeys(side for side, training in sides if training)) == [21, 28]
    assert {side for side, training in sides if not training} == {28}
    assert run.metrics["accuracy"] > 0.8


@pytest.mark.parametrize(
    ("name", "scales", "message"),
    [("quickstart", "[0.2,1]", "too small"), ("mnist_cnn", "[0.5,1]", "average or max")],
)
def test_scales_that_the_model_cannot_take_are_refused(name, scales, message):
    with pytest.raises(ConfigError, match=message):
        summary(name, [f"train.scales={scales}"])
