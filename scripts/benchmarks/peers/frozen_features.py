"""A frozen network and a logistic regression, as a practised engineer would write it.

MODEL SIDE FOLDER [SPLITS]. MODEL is a timm name or facebook/dinov2-small. FOLDER has train/ and
test/, unless SPLITS, the splits.csv of a cnnlab run, gives the folds or the split.
"""

import csv
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

BATCH = 32
NATIVE = torch.cpu._is_avx512_bf16_supported()


def extractor(name):
    """Return a function from a batch to features, and the mean and deviation that it expects."""
    if name.startswith("facebook/"):
        from transformers import AutoModel

        model = AutoModel.from_pretrained(name).eval()

        def tokens(batch):
            hidden = model(batch).last_hidden_state
            return torch.cat([hidden[:, 0], hidden[:, 1:].mean(1)], 1)

        return tokens, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    import timm

    model = timm.create_model(name, pretrained=True).eval().to(memory_format=torch.channels_last)

    def stages(batch):
        last, maps = model.forward_intermediates(batch, indices=3)
        pooled = [one.mean((2, 3)) for one in maps]
        return torch.cat([*pooled, model.forward_head(last, pre_logits=True)], 1)

    return stages, model.pretrained_cfg["mean"], model.pretrained_cfg["std"]


def features_of(name, side, paths):
    extract, mean, deviation = extractor(name)

    def load(start):
        pictures = (Image.open(path).convert("RGB") for path in paths[start : start + BATCH])
        return np.stack([np.asarray(one.resize((side, side))) for one in pictures])

    found = []
    with ThreadPoolExecutor(1) as pool, torch.inference_mode():
        for pixels in pool.map(load, range(0, len(paths), BATCH)):
            batch = (torch.from_numpy(pixels) / 255 - torch.tensor(mean)) / torch.tensor(deviation)
            with torch.autocast("cpu", torch.bfloat16, enabled=NATIVE):
                found.append(extract(batch.permute(0, 3, 1, 2)).float().numpy())
    return np.concatenate(found)


def main(name, side, folder, splits=None):
    if splits:
        rows = list(csv.DictReader(Path(splits).read_text("utf-8-sig").splitlines()))
        paths = [Path(folder, row["image"]) for row in rows]
        folds = np.array([int(row["fold"] or row["split"] == "test") for row in rows])
    else:
        paths = sorted(Path(folder).glob("*/*/*"))
        folds = np.array([int(path.parts[-3] == "test") for path in paths])
    labels = np.array([path.parent.name for path in paths])
    features, right = features_of(name, int(side), paths), []
    for fold in np.unique(folds[folds > 0]):
        head = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
        head.fit(features[folds != fold], labels[folds != fold])
        right += list(head.predict(features[folds == fold]) == labels[folds == fold])
    print(json.dumps({"accuracy": float(np.mean(right))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
