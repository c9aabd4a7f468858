"""Time every command and API call on small and large generated inputs. Linux and macOS.

python time_everything.py [--inputs few,many] [--only train,predict] [--keep FOLDER]

The model is tiny, so that the figures are cnnlab's own costs and not the convolutions'.
"""

import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from measuring import CNNLAB, hardware, measure
from PIL import Image


@dataclass(frozen=True)
class Input:
    title: str
    images: int
    classes: int
    size: tuple[int, int]
    runs: int


INPUTS = {
    "few": Input("20 images, 2 classes, 1 run", 20, 2, (28, 28), 1),
    "tenth": Input("10,000 images, 100 classes, 5 runs", 10_000, 100, (28, 28), 5),
    "many": Input("100,000 images, 1,000 classes, 50 runs", 100_000, 1000, (28, 28), 50),
    "photos": Input("20 photos of 12 megapixels", 20, 2, (4000, 3000), 1),
}
CONFIG = """
data: {source: data}
model:
  blocks: [{filters: 8, batch_norm: true}, {filters: 8, batch_norm: true}]
train: {epochs: 1, batch_size: 256, learning_rate: 0.01}
sweep: {method: grid, space: {seed: [1, 2]}}
"""
ONE = "data/0/0.jpg"
ONE_BY_ONE = (
    "--set data.source=fashion_sample --set data.limit=333 --set train.batch_size=1 "
    "--set train.epochs=1 --set runtime.precision=float32"
)
COMMANDS = {
    "--help": "--help",
    "init": "init",
    "check, cold cache": "check data",
    "check": "check data",
    "check, a CSV of pixels": "check pixels.csv",
    "train, cold cache": "train tiny.yaml --out runs/cold",
    "train": "train tiny.yaml --out runs/0",
    "train, 300 batches of one": f"train scratch {ONE_BY_ONE} --out runs/single",
    "resume --epochs 2": "resume runs/0 --epochs 2",
    "sweep, 2 trials": "sweep tiny.yaml",
    "find-lr": "find-lr tiny.yaml",
    "summary CONFIG": "summary tiny.yaml",
    "summary RUN": "summary runs/0",
    "evaluate": "evaluate runs/0",
    "evaluate --data": "evaluate runs/0 --data data",
    "predict, one image": f"predict {ONE}",
    "predict, all images": "predict data --run runs/0 --csv all.csv --force",
    "report": "report runs/0",
    "review": "review runs/0 --force",
    "threshold": "threshold runs/0 --class 0 --recall 0.5 --force",
    "explain": f"explain {ONE} --run runs/0",
    "inspect": f"inspect {ONE} --run runs/0",
    "compare": "compare RUNS",
    "export onnx": "export runs/0 --format onnx --force",
    "export onnx --int8": "export runs/0 --format onnx --int8 --force",
    "export litert": "export runs/0 --format litert --force",
    "export savedmodel": "export runs/0 --format savedmodel --force",
    "export keras": "export runs/0 --format keras --force",
    "cache": "cache",
}
CALLS = {
    "cnnlab.train": "cnnlab.train('tiny.yaml')",
    "cnnlab.resume": "cnnlab.resume('runs/0', 2)",
    "cnnlab.evaluate, data": "cnnlab.evaluate('runs/0', 'data')",
    "cnnlab.load, predict all": "cnnlab.load('runs/0').predict(glob.glob('data/*/*.jpg'))",
}


def write_pictures(folder, wanted):
    """Each class is a coarse pattern, and each of its pictures a noisy copy with fine grain."""
    rng = np.random.default_rng(0)
    patterns = rng.uniform(40, 215, (wanted.classes, 7, 7, 3))
    for number in range(wanted.images):
        label = number % wanted.classes
        coarse = (patterns[label] + rng.uniform(-40, 40, (7, 7, 3))).astype(np.uint8)
        pixels = np.asarray(Image.fromarray(coarse).resize(wanted.size, Image.Resampling.BILINEAR))
        pixels = pixels ^ rng.integers(16, size=pixels.shape, dtype=np.uint8)
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / str(label) / f"{number}.jpg", quality=90)


def write_table(path, wanted):
    """A label and 784 pixels in each row, as contests give MNIST."""
    pixels = np.random.default_rng(0).integers(256, size=(wanted.images, 784))
    rows = np.column_stack([np.arange(wanted.images) % wanted.classes, pixels])
    header = ",".join(["label", *(f"pixel{at}" for at in range(784))])
    np.savetxt(path, rows, "%d", ",", header=header, comments="")


def jobs(wanted):
    runs = " ".join(f"runs/{number}" for number in range(wanted.runs))
    for name, words in COMMANDS.items():
        yield name, [*CNNLAB, *words.replace("RUNS", runs).split()]
    for name, code in CALLS.items():
        yield name, [sys.executable, "-c", f"import cnnlab, glob; {code}"]


def time_all(folder, wanted, only):
    if not (folder / "data").exists():
        write_pictures(folder / "data", wanted)
        write_table(folder / "pixels.csv", wanted)
    (folder / "tiny.yaml").write_text(CONFIG)
    if "train" in only or not only:
        shutil.rmtree(folder / "runs", ignore_errors=True)
    for name, command in jobs(wanted):
        if only and name.replace(",", "").split()[0] not in only:
            continue
        if name.endswith("cold cache"):
            shutil.rmtree(folder / "cache", ignore_errors=True)
        result = measure(name, command, cwd=folder, CNNLAB_CACHE=str(folder / "cache"))
        print(f"{folder.name}: {name}: {cell(result)}, {result.silence:.1f} s", file=sys.stderr)
        yield name, result
        if name == "train":
            for number in range(1, wanted.runs):
                shutil.copytree(folder / "runs/0", folder / f"runs/{number}")


def cell(result):
    return f"{result.seconds:.{1 if result.seconds >= 1 else 2}f} s, {result.megabytes:,.0f} MB"


@click.command(help=__doc__)
@click.option("--inputs", default="few,many,photos", show_default=True, help=f"Of {list(INPUTS)}.")
@click.option("--only", default="", help="These commands alone; most need train, or --keep.")
@click.option("--keep", type=Path, help="A folder to keep the inputs in, for the next time.")
def main(inputs, only, keep):
    with tempfile.TemporaryDirectory() as temporary:
        root, chosen = Path(keep or temporary).resolve(), set(filter(None, only.split(",")))
        columns = {
            INPUTS[name].title: dict(time_all(root / name, INPUTS[name], chosen))
            for name in inputs.split(",")
        }
    rows = [["", *columns], ["---"] * (len(columns) + 1)]
    for name in next(iter(columns.values())):
        rows.append([name, *(cell(column[name]) for column in columns.values())])
    for row in rows:
        print(f"| {' | '.join(row)} |")
    shown = [one for column in columns.values() for one in column.values() if one.name in COMMANDS]
    if quietest := max(shown, key=lambda one: one.silence, default=None):
        print(f"\nLongest wait with no progress shown: {quietest.silence:.1f} s ({quietest.name}).")
    print(hardware())


if __name__ == "__main__":
    main()
