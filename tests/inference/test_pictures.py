import json

import numpy as np
import pytest
from onnx import TensorProto, helper
from PIL import Image

from cnnlab.data.images.loading import ImageSpec
from cnnlab.errors import DataError
from cnnlab.inference.classifier import Classifier
from cnnlab.inference.metadata import KEY, Metadata
from tests.helpers import fashion

X = fashion()[0][:40]


def classifier(channels=1, limits=None):
    """The model's two outputs are its first two inputs, since only its pixels matter here."""
    spec = ImageSpec(28, 28, channels, range=limits)
    numbers = {"start": 0, "end": 2, "axis": 1}
    graph = helper.make_graph(
        [
            helper.make_node("Flatten", ["image"], ["flat"]),
            helper.make_node("Slice", ["flat", *numbers], ["probabilities"]),
        ],
        "model",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [None, *spec.shape])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [None, 2])],
        [helper.make_tensor(name, TensorProto.INT64, [1], [at]) for name, at in numbers.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(
        model, {KEY: Metadata(("a", "b"), spec, False, "single_label", (), "").to_json()}
    )
    return Classifier(model.SerializeToString())


def seen(model, pictures):
    return np.stack([one.pixels[..., 0] for one in model.stream(pictures, 1)])


def test_the_range_travels_in_the_model_and_older_models_ignore_profiles_as_they_learnt_to():
    assert classifier(limits=(0, 4095)).spec.range == (0, 4095) and classifier().spec.srgb
    image = {"height": 8, "width": 8, "channels": 3, "fit": "stretch", "adapt": "none"}
    old = {"format": 1, "classes": ["a", "b"], "calibrated": True, "image": image}
    assert Metadata.from_json(json.dumps(old)).image == ImageSpec(8, 8, 3, srgb=False)


def test_the_range_applies_to_files_images_and_arrays_but_not_to_eight_bits():
    dim = X[0] * np.uint16(4) + 1000
    Image.fromarray(dim).save("a.png")
    pictures = ["a.png", Image.fromarray(dim), dim, dim.astype("f4"), X[0]]
    assert (seen(classifier(1, (1000, 2020)), pictures) == X[0]).all()


@pytest.mark.parametrize("form", [np.asarray, list, iter])
@pytest.mark.parametrize(("scale", "dtype"), [(1, "f4"), (1, "i8"), (257, "u2"), (1 / 255, "f8")])
def test_the_arrays_of_a_call_share_one_scale(form, scale, dtype):
    dark = X.copy()
    dark[:5] = dark[:5] > 100
    assert (seen(classifier(), form((dark * float(scale)).astype(dtype))) == dark).all()


@pytest.mark.parametrize(("peak", "floor"), [(1.0000002, 0), (1.01, 0), (1, -0.001)])
def test_floats_just_outside_0_to_1_are_read_as_fractions(peak, floor):
    fractions = np.select([X == 255, X == 0], [peak, floor], X / 255)
    assert (seen(classifier(), fractions) == X).all()


def test_standardised_arrays_are_refused_and_other_pictures_go_on():
    wrong, right = classifier().predict([(X[0] - 72.0) / 90, X[0]])
    assert "0..255, or floats in 0..1" in wrong.error and right.error is None


def test_channels_may_come_first():
    model, color = classifier(3), X[:3]
    assert len(model.predict(color)) == 1 and len(model.predict(np.stack([color] * 5))) == 5
    (one,) = model.stream([color / 255], 1)
    assert (one.pixels == color.transpose(1, 2, 0)).all()


def test_a_grey_model_takes_three_grey_images_but_asks_about_what_may_be_colour():
    assert len(classifier().predict(X[:3])) == 3
    for doubtful in (X[[0, 0, 0]], X[:3].repeat(2, axis=1)):
        with pytest.raises(DataError, match="one colour image or three grey ones"):
            classifier().predict(doubtful)
        assert len(classifier().predict([doubtful])) == 1
