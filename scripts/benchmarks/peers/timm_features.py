"""Write timm's pooled features for the images of an .npy file: REPOSITORY WEIGHTS IMAGES OUT."""

import sys

import numpy as np
import timm
import torch
from safetensors.torch import load_file


def main(repository: str, weights: str, images: str, out: str) -> None:
    model = timm.create_model(repository.removeprefix("timm/"), num_classes=0).eval()
    missing = model.load_state_dict(load_file(weights), strict=False).missing_keys
    assert all(key.endswith("num_batches_tracked") for key in missing), missing
    mean, deviation = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    batch = ((torch.from_numpy(np.load(images)) / 255 - mean) / deviation).permute(0, 3, 1, 2)
    with torch.no_grad():
        np.save(out, model.forward_head(model.forward_features(batch), pre_logits=True).numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
