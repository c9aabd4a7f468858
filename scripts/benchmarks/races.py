"""The races for time to accuracy: who runs, the table and the chart."""

import json
import re
import shutil
from dataclasses import asdict, dataclass
from statistics import mean

from contestants import PEERS, TORCH_MEMORY, ours, peer, plain_keras, save_arrays
from measuring import Result, hardware

from cnnlab.reporting.console import table
from cnnlab.reporting.style import BLUE, ORANGE, figure

SEEDS = (8, 9, 10)  # No search has used them.
TITLES = {"mnist": "MNIST", "fashion_mnist": "Fashion-MNIST", "cifar10": "CIFAR-10"}


@dataclass(frozen=True)
class Entry:
    name: str
    preset: str
    """The experiment to run; a peer only takes its images."""
    settings: tuple[str, ...] = ()
    script: str | None = None
    """A peer's file. Without one, cnnlab runs."""
    seeds: tuple[int, ...] = SEEDS[:1]
    against: str | None = None

    @property
    def source(self):
        return next(source for source in TITLES if self.preset.startswith(source))


def _widths(*widths):
    return (f"model.blocks.{block}.filters={width}" for block, width in enumerate(widths))


ALL_IMAGES = "data.validation=0"  # As the PyTorch peers have.
FULL_SIZE = "train.scales=[1]"
SHORT = (
    *_widths(32, 96, 128),
    FULL_SIZE,
    *("train.epochs=2", "train.batch_size=250", "train.learning_rate=0.12"),
)
LONG_MNIST = (
    *_widths(32, 96, 128),
    *("augment.rotation=10", "augment.zoom=0.1", "train.epochs=8", "train.learning_rate=0.06"),
    *(FULL_SIZE, ALL_IMAGES),
)
LONG_FASHION = (
    *_widths(48, 128, 192),
    *("model.blocks.0.convs=2", "model.activation=silu", "augment.cutout=0.45"),
    *("train.skip_easy=0.6", "train.epochs=55", "train.batch_size=1250"),
    *("train.learning_rate=0.06", ALL_IMAGES),
)
PLAIN = (
    *(f"augment.{key}=0" for key in ("shift", "rotation", "shear", "zoom")),
    *("augment.flip=false", "train.epochs=2", "data.limit=5000", ALL_IMAGES),
)
ENTRIES = (
    Entry("Keras mnist_cnn", "mnist_cnn", script="plain_keras.py"),
    Entry("mnist_fast", "mnist_fast", seeds=SEEDS, against="Keras mnist_cnn"),
    Entry("mnist_fast, longer", "mnist_fast", LONG_MNIST),
    Entry("Keras fashion_mnist_cbapd", "fashion_mnist_cbapd", script="plain_keras.py"),
    Entry(
        "fashion_mnist_fast", "fashion_mnist_fast", seeds=SEEDS, against="Keras fashion_mnist_cbapd"
    ),
    Entry("fashion_mnist_fast, longer", "fashion_mnist_fast", LONG_FASHION),
    Entry("airbench", "cifar10_fast", ("train.epochs=8",), "airbench.py"),
    Entry("cifar10_fast", "cifar10_fast", (ALL_IMAGES,), seeds=SEEDS, against="airbench"),
    Entry("airbench, 1 epoch", "cifar10_fast", ("train.epochs=1",), "airbench.py"),
    Entry(
        "cifar10_fast, cut short",
        "cifar10_fast",
        (*SHORT, ALL_IMAGES),
        seeds=SEEDS,
        against="airbench, 1 epoch",
    ),
    Entry("PyTorch cifar10_improved", "cifar10_improved", PLAIN, "torch_improved.py"),
    Entry("cifar10_improved", "cifar10_improved", PLAIN, against="PyTorch cifar10_improved"),
    Entry("airbench at the matrix peak", "cifar10_fast", script="matrix_peak.py"),
)


def run(peers_python, folders, only, out):
    """Return each entry's results. They are saved one by one, as the whole takes hours."""
    out.mkdir(parents=True, exist_ok=True)
    results = {}
    for entry in ENTRIES:
        for seed in entry.seeds:
            saved = out / f"{re.sub(r'[ ,]+', '_', entry.name)}-{seed}.json"
            if not saved.exists() and re.search(only, entry.name):
                result = _run_once(entry, seed, peers_python, folders, saved.with_suffix(""))
                saved.write_text(json.dumps(asdict(result)))
            if saved.exists():
                results.setdefault(entry, []).append(Result(**json.loads(saved.read_text())))
    return results


def _run_once(entry, seed, peers_python, folders, out):
    overrides = [*entry.settings, f"seed={seed}"]
    if entry.source in folders:
        overrides.append(f"data.path={folders[entry.source]}")
    epochs = save_arrays(entry.preset, overrides, arrays := out.with_name("images.npz"))
    if entry.script is None:
        shutil.rmtree(out, ignore_errors=True)  # Left by an interrupted benchmark.
        return ours(entry.name, out, entry.preset, overrides)
    if entry.script == "plain_keras.py":
        return plain_keras(entry.name, entry.preset, arrays, epochs, out.with_suffix(".keras"))
    return peer(entry.name, [peers_python, PEERS / entry.script, arrays, epochs], **TORCH_MEMORY)


def _mean(runs, field):
    return mean(getattr(one, field) for one in runs)


def summary(results):
    """Means over each entry's runs. The ratios are the peer's time over cnnlab's."""
    by_name = {entry.name: runs for entry, runs in results.items()}
    rows = [["", "Accuracy", "Each", "Seconds", "Ratio", "Epoch", "Ratio", "Peak MB"]]
    for entry, runs in results.items():
        rival, times = by_name.get(entry.against), []
        for field in ("seconds", "epoch"):
            ratio = f"{_mean(rival, field) / _mean(runs, field):.2f}" if rival else ""
            times += [f"{_mean(runs, field):.1f}", ratio]
        if runs[0].accuracy is None:
            rows.append([entry.name, "", "", "", "", *times[2:], ""])
            continue
        each = " ".join(f"{100 * one.accuracy:.2f}" for one in runs) if len(runs) > 1 else ""
        accuracy, memory = f"{_mean(runs, 'accuracy'):.2%}", f"{_mean(runs, 'megabytes'):,.0f}"
        rows.append([entry.name, accuracy, each, *times, memory])
    return table(rows)


def draw(results, path):
    with figure(path, 9, 3.1) as drawn:
        drawn.set_layout_engine("constrained")
        for axes, (source, title) in zip(drawn.subplots(1, 3), TITLES.items(), strict=True):
            shown = [
                entry
                for entry, runs in results.items()
                if entry.source == source and entry.settings != PLAIN and runs[0].accuracy
            ]
            rival = "airbench" if source == "cifar10" else "plain Keras"
            for label, colour, is_peer in (("cnnlab", BLUE, False), (rival, ORANGE, True)):
                side = [results[entry] for entry in shown if bool(entry.script) == is_peer]
                _draw_side(axes, side, label, colour)
            axes.set(title=title, xlabel="seconds, whole process")
            axes.margins(0.25)
            axes.set_xlim(0, 1.2 * axes.get_xlim()[1])
            # At least a point high, or a difference within the noise would fill the chart.
            low, high = axes.get_ylim()
            missing = max(1 - (high - low), 0)
            axes.set_ylim(low - missing / 2, high + missing / 2)
            axes.grid()
        drawn.axes[0].set_ylabel("test accuracy, %")
        drawn.supxlabel(hardware(), size=8)


def _draw_side(axes, side, label, colour):
    for runs in side:
        seconds, accuracy = where = _mean(runs, "seconds"), 100 * _mean(runs, "accuracy")
        axes.plot(*where, "o", color=colour)
        text = f"{label}\n{accuracy:.1f}%, {seconds:,.0f} s"
        axes.annotate(text, where, (-5, 6), textcoords="offset points", size=8, color=colour)
