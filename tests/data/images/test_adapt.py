import numpy as np
import pytest

from cnnlab.data.images.loading import ImageSpec, load_image
from cnnlab.data.sources.builtin import read_builtin
from cnnlab.progress import SILENT
from cnnlab.workflows.train import train
from scripts.benchmarks.redraw import accuracies
from tests.helpers import fashion, public_data


def test_fashion_images_pass_unchanged():
    for image in fashion()[0]:
        assert (load_image(image, ImageSpec(28, 28, 1, adapt="product"))[..., 0] == image).all()


def test_mnist_images_pass_unchanged():
    for image in read_builtin("mnist", public_data("mnist"), SILENT).images[-10_000:]:
        assert (load_image(image, ImageSpec(28, 28, 1, adapt="digit")) == image).all()


def test_a_thin_dark_stroke_in_a_corner_becomes_a_bold_light_one_in_the_middle():
    page = np.full((300, 400), 230, np.uint8)
    page[20:120, 40:43] = 30
    page[280:282, 380:382] = 0  # A speck.
    digit = load_image(page, ImageSpec(28, 28, 1, adapt="digit"))[..., 0]
    rows, columns = np.nonzero(digit > 127)
    assert np.ptp(rows) + 1 == 20 and 2 <= np.ptp(columns) + 1 <= 3
    assert abs(rows.mean() - 14) <= 1 and abs(columns.mean() - 14) <= 1


@pytest.mark.parametrize("adapt", ["digit", "product"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (50, 50)])
def test_a_blank_page_is_blank(adapt, shape):
    assert not load_image(np.full(shape, 255, np.uint8), ImageSpec(28, 28, 1, adapt=adapt)).any()


def test_product_photos_on_white_lose_under_three_points(quickstart):
    scores = accuracies(quickstart.folder)
    assert min(scores.values()) > scores["original"] - 0.03


def test_redrawn_digits_are_read():
    run = train("mnist_fast", [f"data.path={public_data('mnist')}", "data.limit=6000"])
    assert min(accuracies(run.folder, count=300).values()) >= 0.95
