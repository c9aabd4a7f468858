import re

import pytest
import yaml

from cnnlab.errors import DataError
from tests.data.sources.making import notes, read, touch, write

WANTED = [("cat",), ("dog",), ("fox",), ("cat", "dog"), ("dog", "fox"), ()]


@pytest.fixture(autouse=True)
def images(in_empty_folder):
    touch("{0,1,2,3,4,5,6,7,8,9}.png")


def table(header, cells, **settings):
    write("t.csv", [f"image,{header}", *(f"{n}.png,{cell}" for n, cell in enumerate(cells))])
    return read("t.csv", **settings)


def labels(listing):
    return [item.labels for item in listing.items]


def flags(yes="1", no="0"):
    return [",".join(yes if n in some else no for n in ("cat", "dog", "fox")) for some in WANTED]


@pytest.mark.parametrize(
    ("header", "cells", "why"),
    [
        *(
            ("labels", [f'"{separator.join(some)}"' for some in WANTED], "several names in a cell")
            for separator in (" ", ";", "|", ",", ", ", "; ")
        ),
        ("tags", [f'"{list(some)}"' for some in WANTED], "several names in a cell"),
        *(
            ("cat,dog,fox", flags(*values), "a 1 in several columns")
            for values in ("10", ("1.0", "0.0"), ("TRUE", "FALSE"), ("x", ""), ("1", "-1"))
        ),
    ],
)
def test_every_spelling_gives_the_same_labels(header, cells, why):
    listing = table(header, cells)
    assert labels(listing) == WANTED and listing.multi_label
    assert f"multi-label: 2 images have {why}" in notes(listing)
    with pytest.raises(DataError, match=f"single_label, but .*{why}, as in 3.png"):
        table(header, cells, task="single_label")


def test_several_rows_for_an_image():
    write(
        "t.csv",
        ["image,label", *(f"{n}.png,{one}" for n, some in enumerate(WANTED) for one in some)],
    )
    listing = read("t.csv")
    assert labels(listing) == WANTED[:-1] and "rows with different labels" in notes(listing)


def test_one_contrary_row_among_many_stops():
    touch("{0,1,2,3,4,5}{0,1,2,3,4,5,6,7,8,9}x.png")
    write("t.csv", ["image,label", *(f"{n:02}x.png,{n % 2}" for n in range(60)), "00x.png,1"])
    with pytest.raises(DataError, match=r"lines 2, 62.*data.task=multi_label"):
        read("t.csv")
    assert read("t.csv", task="multi_label").items[0].labels == ("0", "1")


@pytest.mark.parametrize(
    "classes",
    [
        ["hot dog", "dog", "cat"],
        ["Ankle boot", "T-shirt/top", "Bag"],
        ["red apple", "green apple", "red pepper", "green pepper"],
        [
            f"{plant} {state}"
            for plant in ("tomato", "potato", "pepper")
            for state in ("healthy", "early blight", "late blight")
        ],
        ["tench, Tinca tinca", "crane, bird", "crane, machine"],
        ["black bear", "brown bear", "polar bear", "bear", "sea lion", "lion"],
    ],
)
@pytest.mark.parametrize("task", ["auto", "single_label"])
def test_a_class_of_several_words_stays_one_class(classes, task):
    listing = table("label", [f'"{name}"' for name in classes], task=task)
    assert labels(listing) == [(name,) for name in classes] and not listing.multi_label


def test_spaces_inside_labels_survive_another_separator():
    listing = table("label", ["sea lion", "sea lion;polar bear", "ice"])
    assert labels(listing) == [("sea lion",), ("polar bear", "sea lion"), ("ice",)]


def test_labels_that_never_stand_alone_are_told_by_their_mixtures():
    cells = ["a b", "a c", "a d", "b c", "b d", "c d", "a b c", "a b d", "b c d"]
    assert labels(table("tags", cells)) == [tuple(cell.split()) for cell in cells]


def test_one_mixture_is_unclear_until_the_task_or_a_model_says():
    cells = ["orange", "juice", "orange juice"]
    with pytest.raises(DataError, match=r"could be one class or several labels.*data\.task"):
        table("label", cells)
    for settings in ({"task": "single_label"}, {"known": cells}):
        assert labels(table("label", cells, **settings))[2] == ("orange juice",)
    for settings in ({"task": "multi_label"}, {"known": cells[:2]}):
        assert labels(table("label", cells, **settings))[2] == ("juice", "orange")


def test_a_plain_table_can_be_multi_label():
    listing = table("label", ["Ankle boot", "Bag", ""], task="multi_label")
    assert labels(listing) == [("Ankle boot",), ("Bag",), ()] and listing.multi_label


def test_one_1_in_each_row_is_single_label():
    listing = table("x,y,z,Unlabeled", ["1,0,0,0", "0,1,0,0", "0,0,1,0", "0,0,0,1", ",,,"])
    assert labels(listing) == [("x",), ("y",), ("z",)] and not listing.multi_label
    assert "Left out 2 rows with no label" in notes(listing)


def test_a_row_of_zeros_is_an_image_with_no_label():
    assert labels(table("a,b", ["1,0", "0,1", "0,0"])) == [("a",), ("b",), ()]
    assert labels(table("a,b", ["1,0", "0,1", "0,0"], task="single_label")) == [("a",), ("b",)]


def test_a_vector_in_a_cell_marks_classes_by_place():
    assert labels(table("labels", ['"[1, 0, 1]"', '"[0, 1, 0]"'])) == [("0", "2"), ("1",)]


def test_flags_among_other_columns_stop_with_a_choice_that_works():
    cells = [f"{n % 3},{row}" for n, row in enumerate(flags())]
    with pytest.raises(DataError, match="label=grade") as caught:
        table("grade,cat,dog,fox", cells)
    advice = yaml.safe_load(re.search(r"label=(\[.*?\])", str(caught.value))[1])
    assert labels(read("t.csv", columns={"label": advice})) == WANTED
    assert labels(read("t.csv", known=advice)) == WANTED
    assert labels(read("t.csv", columns={"label": "grade"}))[:2] == [("0",), ("1",)]
    with pytest.raises(DataError, match="'grade' holds 0, 1, 2"):
        read("t.csv", columns={"label": ["cat", "grade"]})
    with pytest.raises(DataError, match="no such column as 'wolf'"):
        read("t.csv", columns={"label": ["cat", "wolf"]})


def test_tabs_and_bare_names_under_an_odd_header():
    lines = [f"{n},{row}" for n, row in enumerate(flags())]
    write("t.txt", [line.replace(",", "\t") for line in ["IMAGE\\LABEL,cat,dog,fox", *lines]])
    assert labels(read("t.txt")) == labels(read()) == WANTED
