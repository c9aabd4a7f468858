from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnnlab.config.schema import Data
from cnnlab.data.sources.tables.reading import read_table
from cnnlab.data.text import write_rows
from cnnlab.errors import DataError
from tests.helpers import write_images

CLEAN = "path,label\nimg/1_0.png,7\nimg/1_1.png,10\n"


@pytest.fixture(autouse=True)
def images(in_empty_folder):
    write_images("d/img", 1, 2)


def read(text, **columns):
    Path("d/labels.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    listing = read_table(Path("d/labels.csv").resolve(), Data(source="d", columns=columns))
    rows = zip(listing.images, listing.items, strict=True)
    return [(Path(path).relative_to(Path.cwd()).as_posix(), item.label) for path, item in rows]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n,\n"),
        "My labels, March\n\n" + CLEAN,
        CLEAN.replace("path,label", "File Name,CLASS"),
        CLEAN.replace(",", " ,  "),
        CLEAN.replace("/", "\\"),
        "id,label\n1_0,7\n1_1,10\n",
        CLEAN.replace("path,label", "Filenames,labels"),
        CLEAN.replace("path,label", "Bild,Class"),
        CLEAN.replace(",", " "),
        CLEAN + "img/1_0.png,7\n",
        CLEAN + "img/1_0.png,\n",
        "img/1_0.png,7\nimg/1_1.png,10\n",
        "./img/1_0.png 7\n./img/1_1.png   10\n",
        "7\timg/1_0.png\n10\timg/1_1.png\n",
        "# Made in March\n1_0 7\n1_1 10\n",
        "id,photo,label\n0,1_0.png,7\n1,1_1.png,10\n",
        ',id,image,label\n0,5,"img/1_0.png","7"\n1,6,img/1_1.png,10',
    ],
)
def test_a_table_as_people_save_it_gives_the_same_data(text):
    assert read(text) == [("d/img/1_0.png", "7"), ("d/img/1_1.png", "10")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label,class\nimg/1_0.png,a,b", "Set data.columns.label"),
        ("some,words\nand,more\n", "needs a column of image paths"),
        ("path,note\nimg/1_0.png,a\nimg/1_1.png,b", "no column of labels"),
        ("img/1_0.png 3 1 2\nimg/1_1.png 4 1 2\n" * 2 + "img/1_0.png 3 2 2", "counted from 1"),
        ("path,label\nimg/1_0.png,\n", "no label in any row"),
        (CLEAN + ",7\n", "line 4 has no path"),
        (CLEAN + "img/1_0.png,7.0\n", "labels '7' and '7.0'"),
        (CLEAN + "img/1_0.png,big, red\n", "more cells than the header"),
        ("path,label,split\nimg/1_0.png,a,later", "split 'later'"),
        (CLEAN.replace("1_", "gone_"), "names no image that exists"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_an_ambiguous_table_names_the_cause(text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_columns_can_be_named():
    assert read("foto,label,art\nimg/1_0.png,a,b", path="Foto", label="art")[0][1] == "b"


@given(st.sampled_from(["=1+1", "+a", "-1", "@x", "'=x", "'a", 'a,"b']))
def test_formulas_stay_text_and_read_back_unchanged(label):
    write_rows(Path("own.csv"), ["path", "label"], [["img/1_0.png", label]])
    written = Path("own.csv").read_text()
    assert written.splitlines()[1].split(",")[1][0] not in "=+-@"
    assert read(written)[0][1] == label


@given(st.integers(0, len(CLEAN)), st.binary(max_size=4) | st.text('",;\n\r\0/\\.', max_size=6))
def test_any_edit_ends_in_a_result_or_a_data_error(at, scrap):
    scrap = scrap.encode() if isinstance(scrap, str) else scrap
    Path("d/labels.csv").write_bytes(CLEAN[:at].encode() + scrap + CLEAN[at:].encode())
    with suppress(DataError):
        assert read_table(Path("d/labels.csv"), Data(source="d")).items
