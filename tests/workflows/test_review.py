from pathlib import Path

import pytest

from cnnlab.errors import DataError
from cnnlab.workflows.train import train
from tests.helpers import dataset_of, invoke, invoke_json, split_of, write_classes

NAMES = "<b>猫", "=sneaker, old", "bag"


@pytest.fixture(scope="module")
def noisy(tmp_path_factory, small_backbone):
    """A run on 300 garments, 9 of them in the wrong folder, and the right labels of those."""
    folder, right = write_classes(tmp_path_factory.mktemp("noisy") / "d", 100, names=NAMES), {}
    moved = [sorted((folder / name).iterdir())[:3] for name in NAMES]
    for at, name in enumerate(NAMES):
        for path in moved[at]:
            path.rename(folder / NAMES[at - 1] / path.name)
            right[f"{NAMES[at - 1]}/{path.name}"] = name
    settings = [f"data.source={folder}", *small_backbone]
    return train("frozen", settings, folder.with_name("run")), right


def test_wrong_labels_come_first_with_the_right_suggestion(noisy):
    run, right = noisy
    found = invoke_json("review", run.folder)
    assert len(found) == 300
    first = {one["image"]: one for one in found[:30]}
    assert right.keys() <= first.keys()
    # On weak evidence the given label stands, but no third class is suggested.
    assert all(first[name]["suggested"] in (right[name], first[name]["label"]) for name in right)
    assert sum(first[name]["suggested"] == right[name] for name in right) >= 8


def test_a_network_trained_from_scratch_is_reviewed_too(noisy):
    run, right = noisy
    scratch = train(run.record.source, ["train.epochs=3"])
    assert (
        len(right.keys() & {one["image"] for one in invoke_json("review", scratch.folder)[:30]})
        >= 7
    )


def test_decisions_made_by_keyboard_become_corrections_that_train(noisy, page):
    run, _ = noisy
    first = invoke_json("review", run.folder)[:4]
    before = sorted(Path(run.record.source).rglob("*"))
    invoke("review", run.folder, "--out", "r.html", "--count", 20)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("r.html").resolve().as_uri())
    assert page.inner_text("#label") == first[0]["label"] and page.locator("main b").count() == 0
    for key in "adkc":
        page.keyboard.press(key)
    page.keyboard.type(other := next(name for name in NAMES if name != first[3]["label"]))
    page.keyboard.press("Enter")
    page.reload()
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as("corrections.csv")
    assert not [address for address in requests if address.startswith("http")]

    fixed = train(str(run.folder / "config.yaml"), ["data.corrections=corrections.csv"])
    labels = {row["image"]: row["truth"] for row in fixed.predictions}
    expected = [first[0]["suggested"], None, first[2]["label"], other]
    assert [labels.get(one["image"]) for one in first] == expected
    assert "rests on corrections to 3 images" in invoke("evaluate", fixed.folder).stdout
    assert sorted(Path(run.record.source).rglob("*")) == before


@pytest.mark.parametrize(
    "content",
    [
        "image,label\ntrouser/1_0.png,sneaker\n",
        "\ufeffImage;Label;Drop\r\n trouser/1_0.png ; sneaker ;\r\n\r\n",
        'label\timage\n"sneaker"\ttrouser\\1_0.png',
    ],
)
def test_corrections_are_read_as_spreadsheets_save_them(content):
    Path("c.csv").write_text(content, "utf-8", newline="")
    dataset = dataset_of(write_classes("d"), "data.corrections=c.csv")
    assert [(one.name, one.label) for one in dataset.items if one.corrected] == [
        ("trouser/1_0.png", "sneaker")
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("trouser/1_0.png,sneeker,", "Did you mean 'sneaker'"),
        ("trouser/1_0.png,,", "no label for"),
        ("1_0.png,sneaker,", "names no image"),
        ("trouser/1_0.png,sneaker,\ntrouser/1_0.png,,yes", "line 3"),
    ],
)
def test_unclear_corrections_are_refused(rows, message):
    Path("c.csv").write_text(f"image,label,drop\n{rows}\n")
    with pytest.raises(DataError, match=message):
        dataset_of(write_classes("d"), "data.corrections=c.csv")


def test_a_file_with_no_corrections_changes_nothing():
    Path("c.csv").write_text("image,label,drop\r\n")
    source = write_classes("d")
    assert split_of(dataset_of(source, "data.corrections=c.csv")) == split_of(dataset_of(source))
