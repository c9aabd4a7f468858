"""Train and score with no run folder or export, so that JAX alone is enough: PRESET KEY=VALUE..."""

import json
import sys

import numpy as np

from cnnlab.pipeline.setup import set_up
from cnnlab.progress import SILENT
from cnnlab.runs.checkpoint import Checkpoint


def main(preset, *overrides):
    setup = set_up(preset, overrides, None, SILENT)

    from cnnlab.models import weights
    from cnnlab.training import features
    from cnnlab.training.fit import fit

    part, dataset = setup.learner.prepare(setup.start, True, SILENT), setup.learner.dataset
    state = fit(part, Checkpoint(), lambda _: None, SILENT)
    weights.write(weights.model_variables(part.network), state.best)
    rows = dataset.rows[dataset.scored_split]
    logits = np.concatenate(list(features.outputs(setup.learner.network, dataset.pixels, rows)))
    accuracy = float((logits.argmax(axis=1) == dataset.labels[rows]).mean())
    print(json.dumps({"accuracy": accuracy, "epoch": state.history[-1]["seconds"]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
