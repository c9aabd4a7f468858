"""Train and score with no run folder or export, so that JAX alone is enough: PRESET KEY=VALUE..."""

import json
import sys

import numpy as np

from cnnlab import backend
from cnnlab.pipeline.experiment import open_experiment
from cnnlab.progress import SILENT
from cnnlab.runs.checkpoint import Checkpoint


def main(preset, *overrides):
    experiment = open_experiment(preset, overrides, None, SILENT)
    config, dataset = experiment.config, experiment.dataset
    backend.start(config.runtime.backend)

    from cnnlab.models import weights
    from cnnlab.pipeline.starting import build_model, choose_device
    from cnnlab.training.frozen.features import outputs
    from cnnlab.training.preparing import prepare_trainer

    device = choose_device(config, None, SILENT)
    _, network, first_weights = build_model(experiment, device, None, SILENT)
    trainer = prepare_trainer(config, dataset, device, network, first_weights, SILENT)
    state = trainer.fit(Checkpoint())
    weights.write(weights.model_variables(trainer.network), state.best)
    rows = dataset.rows[dataset.scored_split]
    logits = np.concatenate(list(outputs(network, dataset.pixels, rows)))
    accuracy = float((logits.argmax(axis=1) == dataset.labels[rows]).mean())
    print(json.dumps({"accuracy": accuracy, "epoch": state.history[-1]["seconds"]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
