import numpy as np
import pytest

from cnnlab.config.backbones import BACKBONES
from cnnlab.errors import DataError
from scripts.benchmarks.match_timm import our_features
from tests.helpers import fashion, write_random_weights

IMAGE = np.moveaxis(fashion()[0][:3], 0, -1).repeat(2, axis=0).repeat(2, axis=1)[None]
# What timm computes from the same seeded weights and image (scripts/benchmarks/match_timm.py's
# `their_features`): the means of the four quarters of the feature vector.
TIMM = {
    "resnet18": [4.50371, 5.30793, 4.51353, 4.92848],
    "resnet50": [19.8473, 20.5716, 19.5366, 20.4945],
    "mobilenetv3_small": [0.0132545, 0.00454058, 0.0108084, 0.00633289],
    "mobilenetv3_large": [0.00565102, 0.0236222, -0.000554389, -0.00755346],
    "efficientnet_b0": [0.0120584, 0.0241692, 0.0202785, 0.0129029],
}


@pytest.mark.parametrize("name", BACKBONES)
def test_features_match_timms(name):
    features = our_features(name, write_random_weights(name, "w.safetensors"), IMAGE)
    assert features.reshape(4, -1).mean(axis=1) == pytest.approx(TIMM[name], rel=1e-3)


def test_another_networks_weights_are_refused():
    with pytest.raises(DataError, match="not those of resnet18"):
        our_features("resnet18", write_random_weights("mobilenetv3_small", "w.safetensors"), IMAGE)
