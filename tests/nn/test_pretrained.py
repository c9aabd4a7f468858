import numpy as np
import pytest

from cnnlab.data.pretrained import REPOSITORIES
from cnnlab.errors import DataError
from scripts.match_timm import our_features
from tests.helpers import fashion, write_random_weights

IMAGE = np.moveaxis(fashion()[0][:3], 0, -1).repeat(2, axis=0).repeat(2, axis=1)[None]
# What timm computes from the same seeded weights and image (scripts/match_timm.py's
# `their_features`): the means of the four quarters of the feature vector.
TIMM = {}


@pytest.mark.parametrize("name", REPOSITORIES)
def test_features_match_timms(name):
    features = our_features(name, write_random_weights(name, "w.safetensors"), IMAGE)
    assert features.reshape(4, -1).mean(axis=1) == pytest.approx(TIMM[name], rel=1e-3)


def test_another_networks_weights_are_refused():
    with pytest.raises(DataError, match="not those of resnet18"):
        our_features("resnet18", write_random_weights("mobilenetv3_small", "w.safetensors"), IMAGE)
