"""Shows where a model looks, and what each of its layers does."""

from collections.abc import Sequence
from pathlib import Path

from cnnlab.data.images.adapt import scaled_size
from cnnlab.data.images.loading import open_viewed, seen_box
from cnnlab.errors import ConfigError, DataError
from cnnlab.inference.classifier import Prediction
from cnnlab.pipeline.models import class_index, classifier_of, network_of
from cnnlab.progress import SILENT, Progress
from cnnlab.reporting.insides import Explanation, Inspection
from cnnlab.runs.folder import Run

MOST_PICTURES = 24
_SHOWN_SIDE = 448


def explain(
    run: Run, pictures: Sequence[str], class_name: str | None = None, progress: Progress = SILENT
) -> list[Explanation]:
    classes = run.record.classes
    if class_name is not None:
        class_name = classes[class_index(run, class_name)]
    if len(pictures) > MOST_PICTURES:
        raise ConfigError(f"explain draws up to {MOST_PICTURES} images, not {len(pictures):,}.")
    classifier = classifier_of(run, progress)
    predictions = [_readable(one) for one in classifier.stream(pictures, len(classes))]
    network, _ = network_of(run, progress)

    from cnnlab.models.probes import class_map

    explanations: list[Explanation] = []
    for path, one in zip(pictures, predictions, strict=True):
        assert one.pixels is not None
        label, picture = (
            class_name or one.top[0][0],
            open_viewed(path, _SHOWN_SIDE, classifier.spec.range),
        )
        box = seen_box(picture, classifier.spec)
        with progress.task(f"Explaining image {len(explanations) + 1} of {len(pictures)}"):
            heat = class_map(
                network, one.pixels, classifier.task.evidence(classes.index(label), len(classes))
            )
        picture = picture.resize(scaled_size(picture, min(_SHOWN_SIDE / max(picture.size), 1)))
        explanations.append(
            Explanation(
                Path(path).name, picture, box, one.pixels, heat, label, dict(one.top)[label]
            )
        )
    return explanations


def inspect(run: Run, picture: str, progress: Progress = SILENT) -> Inspection:
    prediction = _readable(next(classifier_of(run, progress).stream([picture], 3)))
    assert prediction.pixels is not None
    network, _ = network_of(run, progress)

    from cnnlab.models.describe import describe
    from cnnlab.models.probes import first_kernel, layer_outputs

    outputs = layer_outputs(network, prediction.pixels)
    return Inspection(prediction, describe(network), outputs, first_kernel(network))


def _readable(prediction: Prediction) -> Prediction:
    if prediction.error:
        raise DataError(f"Cannot read {prediction.path}: {prediction.error}.")
    return prediction
