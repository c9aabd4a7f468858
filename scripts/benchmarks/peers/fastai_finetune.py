"""fastai's `fine_tune(1)` on resnet18, for a folder with train/ and test/. Prints its accuracy."""

import json
import sys

import torch
from fastai.vision.all import ImageDataLoaders, Resize, accuracy, set_seed, vision_learner


def main(folder: str) -> None:
    set_seed(42)
    loaders = ImageDataLoaders.from_folder(folder, valid="test", item_tfms=Resize(224))
    learner = vision_learner(loaders, "resnet18.a1_in1k", metrics=accuracy)
    learner.model.to(memory_format=torch.channels_last)
    native_bfloat16 = torch.cpu._is_avx512_bf16_supported()
    with (
        learner.no_bar(),
        torch.autocast("cpu", torch.bfloat16, enabled=native_bfloat16, cache_enabled=False),
    ):
        learner.fine_tune(1)
    print(json.dumps({"accuracy": float(learner.recorder.values[-1][-1])}))


if __name__ == "__main__":
    main(sys.argv[1])
