"""Time cnnlab beside its peers, as whole processes, one at a time. Linux and macOS.

python benchmark.py all --peers-python PYTHON_WITH_TORCH [--data mnist FOLDER]...
python benchmark.py keras mnist_cnn --data FOLDER [--epochs 2] [--limit 10000]
python benchmark.py predict runs/cifar10_improved image.png
python benchmark.py photos flowers ucmerced --peers-python PYTHON_WITH_TIMM [--only PATTERN]
python benchmark.py fastai flowers --peers-python PYTHON_WITH_FASTAI
python benchmark.py airbench --peers-python PYTHON_WITH_TORCH --set data.path=FOLDER
"""

import re
import sys
import tempfile
from pathlib import Path

import click
import races
from contestants import PEERS, TORCH_MEMORY, ours, peer, plain_keras, save_arrays
from measuring import CNNLAB, hardware, measure

from cnnlab.reporting.console import percent, table


def show(results):
    """The ratio is each row's time over the first row's."""
    rows = [["", "Accuracy", "Seconds", "Ratio", "Last epoch", "Peak MB"]]
    for one in results:
        times = f"{one.seconds:.2f}", f"{one.seconds / results[0].seconds:.2f}"
        epoch = f"{one.epoch:.1f}" if one.epoch else "-"
        rows.append([one.name, percent(one.accuracy), *times, epoch, f"{one.megabytes:,.0f}"])
    print(f"{table(rows)}\n{hardware()}\n")


main = click.Group(help=__doc__)
keep_option = click.option("--keep", type=Path, help="A folder to keep cnnlab's runs in.")


@main.command("all")
@click.option("--peers-python", required=True, help="A Python with PyTorch.")
@click.option("--data", nargs=2, multiple=True, help="A built-in set and its local copy.")
@click.option("--only", default="", help="Run only the entries whose names match this pattern.")
@click.option("--out", type=Path, default="runs/benchmark", help="For results, runs and the chart.")
def everything(peers_python, data, only, out):
    """Time to accuracy beside every peer. Entries that OUT already holds are not run again."""
    results = races.run(peers_python, dict(data), only, out)
    print(f"{races.summary(results)}\n{hardware()}")
    races.draw(results, out / "speed.png")


@main.command()
@click.argument("preset")
@click.option("--data", help="A local copy of the preset's data set.")
@click.option("--epochs", type=int)
@click.option("--limit", type=int)
@keep_option
def keras(preset, data, epochs, limit, keep):
    """A reference experiment, beside the same in plain Keras."""
    settings = {"data.path": data, "train.epochs": epochs, "data.limit": limit}
    overrides = [f"{key}={value}" for key, value in settings.items() if value]
    with tempfile.TemporaryDirectory() as name:
        arrays, model = Path(name, "data.npz"), Path(name, "model.keras")
        epochs = save_arrays(preset, overrides, arrays)
        results = [ours(f"cnnlab {preset}", (keep or Path(name)) / preset, preset, overrides)]
        results.append(plain_keras("plain Keras", preset, arrays, epochs, model))
    show(results)


@main.command()
@click.argument("run")
@click.argument("path")
@click.option("--repeats", default=5)
def predict(run, path, repeats):
    """An image or a folder, beside a Keras script; the median of the repeats."""
    commands = {
        "cnnlab predict": [*CNNLAB, "predict", path, "--run", run],
        "Keras script": [
            sys.executable,
            PEERS / "keras_predict.py",
            Path(run, "model.keras"),
            path,
        ],
    }
    rounds = [[measure(*one) for one in commands.items()] for _ in range(repeats)]
    by_speed = [sorted(column, key=lambda one: one.seconds) for column in zip(*rounds, strict=True)]
    show([column[repeats // 2] for column in by_speed])


@main.command("photos")
@click.argument("folders", nargs=-1, required=True)
@click.option("--peers-python", required=True, help="With timm, transformers and scikit-learn.")
@click.option("--only", default="", help="Beside the default, run only the entries that match.")
@keep_option
def own_photos(folders, peers_python, only, keep):
    """The default from a cold cache, beside scripts that fit a classifier on frozen features."""
    variants = {
        "cnnlab, MobileNetV3": ([], ["model.name=mobilenetv3_large"]),
        "cnnlab finetune_deep": (["finetune_deep"], []),
    }
    scripts = {
        "DINOv2 script": ("facebook/dinov2-small", 224),
        "timm script, MobileNetV3": ("mobilenetv3_large_100.ra_in1k", 224),
        "timm script, EfficientNetV2-S": ("tf_efficientnetv2_s.in21k", 160),
    }
    for folder in map(Path, folders):
        with tempfile.TemporaryDirectory() as name:
            runs, results = (keep or Path(name)) / folder.name, []
            chosen = {key: one for key, one in variants.items() if re.search(only, key)}
            entries = {"cnnlab": ([], [])} | chosen
            for number, (title, (preset, settings)) in enumerate(entries.items()):
                settings = [*settings, f"data.source={folder}"]
                cold = {"CNNLAB_CACHE": f"{name}/cache{number}"}
                results.append(
                    ours(title, runs / str(number), [*preset, folder][0], settings, **cold)
                )
            # Without a test folder, the scripts get cnnlab's groups and folds.
            splits = [] if (folder / "test").is_dir() else [runs / "0/splits.csv"]
            for title, model in scripts.items():
                if re.search(only, title):
                    command = [peers_python, PEERS / "frozen_features.py", *model, folder, *splits]
                    results.append(peer(title, command, **TORCH_MEMORY))
        print(folder.name)
        show(results)


@main.command()
@click.argument("photos")
@click.option("--peers-python", required=True, help="A Python with fastai and timm.")
@keep_option
def fastai(photos, peers_python, keep):
    """The default and finetune_deep, beside fastai. PHOTOS has train/ and test/."""
    results = []
    for preset, target in (("default", photos), ("finetune_deep", "finetune_deep")):
        with tempfile.TemporaryDirectory() as name:
            out, overrides = (keep or Path(name)) / preset, [f"data.source={photos}"]
            results.append(ours(f"cnnlab {preset}", out, target, overrides, CNNLAB_CACHE=name))
    command = [peers_python, PEERS / "fastai_finetune.py", photos]
    show([*results, peer("fastai fine_tune(1)", command, **TORCH_MEMORY)])


@main.command()
@click.option("--peers-python", required=True, help="A Python with PyTorch.")
@click.option("--set", "overrides", multiple=True, help="Change a setting of cifar10_fast.")
@click.option("--peer-epochs", default=8.0)
@click.option("--train-only", is_flag=True, help="No export; with JAX, no TensorFlow is needed.")
def airbench(peers_python, overrides, peer_epochs, train_only):
    """cifar10_fast, beside the airbench recipe in PyTorch."""
    with tempfile.TemporaryDirectory() as name:
        save_arrays("cifar10_fast", overrides, arrays := Path(name, "data.npz"))
        if train_only:
            script = PEERS.with_name("train_only.py")
            first = peer(
                "cnnlab, training only", [sys.executable, script, "cifar10_fast", *overrides]
            )
        else:
            first = ours("cnnlab cifar10_fast", Path(name, "run"), "cifar10_fast", overrides)
        command = [peers_python, PEERS / "airbench.py", arrays, peer_epochs]
        show([first, peer("airbench in PyTorch", command, **TORCH_MEMORY)])


if __name__ == "__main__":
    main()
