"""The model that ships is the model that was validated."""

from pathlib import Path

import numpy as np
import pytest

from cnnlab import backend
from cnnlab.errors import RunError
from cnnlab.workflows.train import train
from tests.helpers import fashion, save

FORMS = {
    "grey": lambda pixels: np.dstack([255 - pixels] * 3),
    "two levels": lambda pixels: np.dstack([255 * (pixels > 60)] * 3),
    "one channel": lambda pixels: np.dstack([0 * pixels, pixels, 0 * pixels]),
}


@pytest.mark.parametrize("form", FORMS)
def test_colour_files_with_empty_directions_ship_as_validated_in_bfloat16(form):
    images, labels = fashion()
    for label in (1, 7, 8):
        for number, pixels in enumerate(images[labels == label][:100]):
            save(f"d/{label}/{number}.png", FORMS[form](pixels))
    settings = ["data.source=d", "train.epochs=3", "train.batch_size=18", "seed=1"]
    exact, rounded = (
        train("scratch", [*settings, f"runtime.precision={precision}"]).metrics["accuracy"]
        for precision in ("float32", "bfloat16")
    )
    assert rounded > exact - 0.05 > 0.8


@pytest.mark.parametrize("validation", [0.1, 0])
def test_an_export_that_differs_from_the_training_form_is_not_shipped(
    tiny_config, monkeypatch, validation
):
    backend.start()
    from cnnlab.models import networks

    restore = networks.restore_network

    def with_a_fault(model, spec, arrays):
        faulty = {"logits/kernel": arrays["logits/kernel"][:, ::-1]}
        return restore(model, spec, arrays | faulty)

    monkeypatch.setattr(networks, "restore_network", with_a_fault)
    with pytest.raises(RunError, match="not the one that was trained"):
        train(tiny_config, [f"data.validation={validation}", "train.epochs=8"])
    assert not list(Path("runs/tiny").glob("model.*"))
