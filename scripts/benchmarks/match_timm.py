"""Compare each backbone's features with timm's, on real photos.

python scripts/benchmarks/match_timm.py PEERS_PYTHON PHOTOS
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from cnnlab import backend
from cnnlab.config.backbones import BACKBONES
from cnnlab.config.models import PretrainedModel
from cnnlab.data.images.loading import ImageSpec, load_image
from cnnlab.data.pretrained import hub_weights, timm_tensors
from cnnlab.data.sources.tree import image_files
from cnnlab.progress import SILENT


def our_network(name, weights_file, shape):
    backend.start()
    from cnnlab.models import weights
    from cnnlab.models.pretrained import arrays_from, build_pretrained
    from cnnlab.models.spec import ModelSpec

    model, backbone = (
        PretrainedModel(name=name, weights=weights_file, max_pool=True),
        BACKBONES[name],
    )
    scaling = (tuple(255 * np.array(values)) for values in (backbone.mean, backbone.deviation))
    network = build_pretrained(model, ModelSpec(shape, 2, *scaling))
    variables = weights.model_variables(network)
    arrays = arrays_from(name, network, timm_tensors(model, SILENT))
    weights.write(variables, weights.read(variables) | arrays)
    return network


def our_features(network, images):
    part = type(network)(network.input, network.get_layer("stages").input[-1])
    return np.asarray(part(images.astype(np.float32))).reshape(len(images), -1)


def their_features(python, name, weights_file, images):
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "images.npy"), Path(folder, "features.npy")
        np.save(given, images)
        peer = Path(__file__).parent / "peers" / "timm_features.py"
        subprocess.run(
            [python, peer, BACKBONES[name].repository, weights_file, given, taken], check=True
        )
        return np.load(taken)


def main(python, photos):
    paths = list(image_files(Path(photos)))
    images = np.stack(
        [load_image(p, ImageSpec(224, 224, 3)) for p in paths[:: len(paths) // 8 + 1]]
    )
    for name, backbone in BACKBONES.items():
        file = hub_weights(*backbone.pin, SILENT)
        ours = our_features(our_network(name, file, images.shape[1:]), images)
        theirs = their_features(python, name, file, images)
        errors = np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)
        print(f"{name:20}largest relative error {errors.max():.1e}", flush=True)
        assert errors.max() < 1e-3


if __name__ == "__main__":
    main(*sys.argv[1:])
