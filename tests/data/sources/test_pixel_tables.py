import shutil
import tracemalloc

import numpy as np
import pytest

from cnnlab.errors import DataError
from tests.data.sources.making import notes, read, write
from tests.helpers import fashion

X, Y = (part[:40] for part in fashion())
PIXELS = [f"pixel{at}" for at in range(784)]
ROWS = X.reshape(40, -1).tolist()


def lines(rows, separator=","):
    return [separator.join(map(str, row)) for row in rows]


def clean(count=40):
    return lines([["label", *PIXELS], *([Y[n % 40], *ROWS[n % 40]] for n in range(count))])


@pytest.mark.parametrize(
    "text",
    [
        clean(),
        clean()[1:],
        lines([*row, y] for y, row in zip(Y, ROWS, strict=True)),
        ["\ufeffDigits", "", *(line.replace(",", ";") for line in clean()), ";" * 784],
        lines([["", *range(784), "digit"], *([n, *ROWS[n], Y[n]] for n in range(40))]),
        lines([["id", "class", *PIXELS], *([n, f'"{Y[n]}"', *ROWS[n]] for n in range(40))]),
        lines([["label", *PIXELS], *([Y[n], *map(float, ROWS[n])] for n in range(40))]),
    ],
    ids=["clean", "headerless", "label last", "excel", "pandas", "ids", "floats"],
)
def test_rows_of_pixels_become_images(text):
    write("train.csv", text)
    listing = read("train.csv")
    assert np.array_equal(listing.images, X[..., None])
    assert [item.label for item in listing.items] == list(map(str, Y))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_colours_may_come_by_pixel_or_by_plane(order):
    images = np.stack([X, X // 2, 255 - X], axis=-1)
    rows = images.transpose(order).reshape(40, -1).tolist()
    write("t.csv", lines([y, *row] for y, row in zip(Y, rows, strict=True)))
    assert np.array_equal(read("t.csv").images, images)


def test_a_contests_zip_uses_its_test_table_only_if_that_has_labels():
    write("train.csv", clean())
    write("test.csv", lines([PIXELS, *ROWS]))
    listing = read(f"../{shutil.make_archive('contest', 'zip', 'd').rpartition('/')[2]}")
    assert len(listing.items) == 40 and "test.csv, which has no labels" in notes(listing)
    write("test.csv", clean(10))
    assert [item.split for item in read().items] == ["train"] * 40 + ["test"] * 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ([*clean(), "3,0,0"], "line 42 has 3 cells"),
        ([*clean(), "3" + ",dark" * 784, *clean()[1:]], "line 42: .*'dark'"),
        (lines([PIXELS, *ROWS]), "needs one column of labels"),
        ([line.rpartition(",")[0] for line in clean()], "783 pixels, which make no square"),
    ],
)
def test_a_broken_table_names_the_cause(text, message):
    write("t.csv", text)
    with pytest.raises(DataError, match=message):
        read("t.csv")


def test_memory_stays_below_twice_the_size_of_the_file():
    write("t.csv", text := clean(4000))
    tracemalloc.start()
    assert len(read("t.csv").items) == 4000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * sum(map(len, text))
