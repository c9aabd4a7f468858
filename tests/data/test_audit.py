import shutil
from pathlib import Path

from PIL import Image

from tests.helpers import invoke, invoke_json, write_classes


def test_check_finds_what_was_planted_and_changes_nothing():
    write_classes("d/train", 300)
    write_classes("d/test", 20, start=300)
    shutil.copy("d/train/trouser/1_0.png", "d/train/sneaker/conflict.png")
    shutil.copy("d/train/trouser/1_1.png", "d/train/trouser/twice.png")
    larger = Image.open("d/train/sneaker/7_2.png").resize((90, 90), Image.Resampling.LANCZOS)
    larger.save("d/test/sneaker/resized.jpg", quality=80)
    Path("d/train/trouser/empty.jpg").touch()
    before = {path: path.read_bytes() for path in Path("d").rglob("*.*")}

    found = invoke_json("check", "d")

    kinds = {
        Path(one["images"][-1]).name: (one["identical"], one["across_splits"], one["across_labels"])
        for one in found["duplicates"]
    }
    assert kinds == {
        "1_0.png": (True, False, True),
        "twice.png": (True, False, False),
        "resized.jpg": (False, True, False),
    }
    assert found["unreadable"] == [
        {"image": "train/trouser/empty.jpg", "error": "the file is empty"}
    ]
    assert found["counts"]["sneaker"] == {"train": 301, "test": 21}
    assert found["sizes"][-1] == {"height": 90, "width": 90, "count": 1}
    assert Image.open("runs/figures/check.png").width > 500
    assert "One picture under two labels: 1" in invoke("check", "d").stdout
    assert before == {path: path.read_bytes() for path in Path("d").rglob("*.*")}
