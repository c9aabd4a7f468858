import numpy as np
import pytest

from cnnlab.config.backbones import BACKBONES
from cnnlab.config.models import PretrainedModel
from cnnlab.data.images.loading import ImageSpec
from cnnlab.errors import DataError
from cnnlab.export.shipping import to_onnx
from cnnlab.inference.classifier import Classifier
from cnnlab.inference.metadata import Metadata
from cnnlab.models.networks import for_shipping, with_features
from cnnlab.tasks.registry import TASKS
from cnnlab.tasks.task import Calibration
from scripts.benchmarks.match_timm import our_features, our_network
from tests.helpers import fashion, write_random_weights

IMAGE = np.moveaxis(fashion()[0][:3], 0, -1).repeat(2, axis=0).repeat(2, axis=1)[None]
# What timm computes from the same seeded weights and image (scripts/benchmarks/match_timm.py's
# `their_features`): the means of the four quarters of the feature vector.
TIMM = {
    "resnet18": [4.50371, 5.30793, 4.51353, 4.92848],
    "resnet50": [19.8473, 20.5716, 19.5366, 20.4945],
    "mobilenetv3_small": [0.00304733, 0.0121134, 0.0158998, 0.00549764],
    "mobilenetv3_large": [0.00718282, 0.00842091, 0.0143236, 0.00655285],
    "efficientnet_b0": [0.0129791, 0.0228325, 0.0210938, 0.01095],
    "efficientnetv2_s": [4.28158, 4.79616, 4.37185, 4.75117],
    "convnext_tiny": [-0.0406539, 0.0401851, -0.00681872, -0.00765908],
}


@pytest.mark.parametrize("name", BACKBONES)
def test_features_match_timms_in_keras_and_in_onnx(name):
    network = our_network(name, write_random_weights(name, "w.safetensors"), IMAGE.shape[1:])
    features = our_features(network, IMAGE)
    assert features.reshape(4, -1).mean(axis=1) == pytest.approx(TIMM[name], rel=1e-3)

    output = network.get_layer("logits")
    output.kernel.assign(np.random.default_rng(0).normal(0, 1e-3, output.kernel.shape))
    calibration = Calibration([0.7], [0.1, 0])
    shipping = for_shipping(PretrainedModel(name=name), network, TASKS["single_label"], calibration)
    model = with_features(shipping, network)
    about = Metadata(("a", "b"), ImageSpec(*IMAGE.shape[1:]), True, "single_label", (), "")
    outputs = Classifier(to_onnx(model, about, IMAGE)).outputs(IMAGE, None, lambda kept: kept)
    for ours, theirs in zip(outputs, model(IMAGE.astype("f4")), strict=True):
        assert np.linalg.norm(ours - theirs) < 1e-4 * np.linalg.norm(theirs)


def test_another_networks_weights_are_refused():
    with pytest.raises(DataError, match="not those of resnet18"):
        file = write_random_weights("mobilenetv3_small", "w.safetensors")
        our_network("resnet18", file, IMAGE.shape[1:])
