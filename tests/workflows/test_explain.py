from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cnnlab.data.images.loading import ImageSpec, seen_box
from cnnlab.data.sources.builtin import SAMPLE
from cnnlab.workflows.explain import explain
from cnnlab.workflows.train import train
from tests.helpers import fashion, invoke, preset, write_random_weights


def with_patch(background, label, top, left):
    picture = np.repeat(np.pad(background // 2, 2)[..., None], 3, axis=2)
    picture[top : top + 8, left : left + 8] = (255, 0, 0) if label else (0, 0, 255)
    return picture


@pytest.mark.parametrize("name", ["mnist_cnn", "quickstart", "finetune"])
def test_grad_cam_peaks_on_the_patch_that_decides_the_class(name):
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    images = [
        with_patch(fashion()[0][at], labels[at], *rng.integers(24, size=2)) for at in range(300)
    ]
    np.savez("patches.npz", x=images, y=labels)
    settings = ["data.source=patches.npz", "train.batch_size=32", "train.epochs=4"]
    if name == "finetune":
        weights = write_random_weights("resnet18", "w.safetensors")
        settings += ["model.name=resnet18", f"model.weights={weights}", "data.size=128"]
    run = train(name, settings)
    places = [(2, 20), (22, 4), (20, 20), (3, 3)]
    for number, place in enumerate(places):
        picture = Image.fromarray(with_patch(fashion()[0][400 + number], number % 2, *place))
        picture.resize((320, 160)).save(f"{number}.png")
    for number, one in enumerate(explain(run, [f"{n}.png" for n in range(4)])):
        heat = one.heat_on_picture()
        peak = np.array(np.unravel_index(heat.argmax(), heat.shape)) / (5, 10)
        assert one.label == str(number % 2) and np.abs(peak - places[number] - 4).max() <= 4


def test_the_map_is_laid_where_the_model_looked():
    page = Image.new("L", (200, 100), "white")
    assert seen_box(page, ImageSpec(8, 8, 1, "crop")) == pytest.approx((0.25, 0, 0.75, 1))
    assert seen_box(page, ImageSpec(8, 8, 1, "pad")) == pytest.approx((0, -0.5, 1, 1.5))
    page.paste(0, (120, 20, 160, 60))
    box = seen_box(page, ImageSpec(28, 28, 1, adapt="product"))
    assert box == pytest.approx((0.6, 0.2, 0.8, 0.6))


def test_the_commands_draw_and_name_a_wrong_class(quickstart):
    words = SAMPLE / "bag.png", "--run", quickstart.folder
    assert "Sandal" in invoke("explain", *words, "--class", "Sandal").stdout
    assert "Did you mean 'Sandal'" in invoke("explain", *words, "--class", "sandals").stderr
    assert "13x13x16" in invoke("inspect", *words).stdout
    assert {path.name for path in Path("runs/figures").iterdir()} == {"explain.png", "inspect.png"}


def test_the_tutorials_worked_examples():
    from cnnlab.models.networks import build_network
    from cnnlab.models.probes import layer_outputs
    from cnnlab.models.spec import ModelSpec

    image = np.array([[2, 1, 3, 4], [5, 6, 7, 8], [1, 2, 3, 4], [5, 6, 7, 8]], np.uint8)[..., None]

    def network(block):
        model = preset(
            "mnist_cnn", f"model.blocks=[{{filters: 1, {block}}}]", "model.init=identity"
        ).model
        return build_network(model, ModelSpec((4, 4, 1), 2, (0.0,), (1.0,)))

    assert layer_outputs(network("kernel: 2, padding: valid"), image)["block1_conv1"].shape == (
        3,
        3,
        1,
    )
    assert layer_outputs(network("kernel: 2"), image)["block1_conv1"].shape == (4, 4, 1)
    assert layer_outputs(network("kernel: 1"), image)["block1_pool"][..., 0].tolist() == [
        [6, 8],
        [6, 8],
    ]
    norm = network("batch_norm: true").get_layer("block1_norm1")
    normalised = norm(image[None].astype("f4"), training=True).numpy()
    assert (normalised.mean(), normalised.std()) == pytest.approx((0, 1), abs=1e-3)
