import sqlite3
import sys
from pathlib import Path

import pytest

from cnnlab.config.sweeps import Sweep
from cnnlab.errors import RunError
from cnnlab.pipeline.search import Search

PLAN = Sweep(space={"seed": ["1", "2"]}, method="grid")


def search_in(folder="."):
    return Search(Path(folder, "sweep.db"), PLAN, 0, minimise=False)


@pytest.mark.parametrize("name", ["My%20Photos", "a#b" if sys.platform == "win32" else "what?"])
def test_the_database_lies_in_its_folder_whatever_that_is_called(name):
    Path(name).mkdir()
    search = search_in(name)
    search.study.tell(search.next_trial(), 0.5)
    assert len(search_in(name).ended) == 1
    assert sorted(Path().rglob("*")) == [Path(name), Path(name, "sweep.db")]


@pytest.mark.parametrize("pages", [3, 60], ids=["at the start", "later"])
def test_a_full_disk_is_named(pages, monkeypatch):
    connect = sqlite3.connect

    def on_a_small_disk(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute(f"PRAGMA max_page_count = {pages}")
        return connection

    monkeypatch.setattr(sqlite3, "connect", on_a_small_disk)
    with pytest.raises(RunError, match=r"sweep\.db: database or disk is full\. Free some space"):
        search_in().next_trial().set_user_attr("error", "x" * 10**6)


def test_a_damaged_database_is_named():
    Path("sweep.db").write_text("something else" * 100)
    with pytest.raises(RunError, match="not a database"):
        search_in()
