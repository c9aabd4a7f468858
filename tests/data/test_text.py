import csv
import tracemalloc
from itertools import chain
from pathlib import Path

from cnnlab.data.text import write_rows
from cnnlab.runs.folder import read_rows


def test_an_ascii_table_has_no_byte_order_mark():
    write_rows(Path("a.csv"), ["path", "label"], [["a.png", "cheese"]])
    assert Path("a.csv").read_bytes() == b"path,label\r\na.png,cheese\r\n"


def test_one_late_accent_gets_the_mark_that_excel_needs_in_flat_memory():
    def rows():
        return chain(([f"{number:0200}.png", "bread"] for number in range(20_000)), [["z", "Käse"]])

    tracemalloc.start()
    write_rows(path := Path("a.csv"), ["path", "label"], rows())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert path.read_bytes().startswith(b"\xef\xbb\xbfpath,") and peak < path.stat().st_size / 4
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1:] == list(rows())
    assert read_rows(path, ["path", "label"])[-1] == {"path": "z", "label": "Käse"}
