import os
import subprocess
import sys
from pathlib import Path

import pytest

from cnnlab.runs import atomic

WRITER = """
import sys
from pathlib import Path
from cnnlab.runs.atomic import atomic, staging_folder
with atomic(Path("a.txt")) as file, staging_folder(Path()) as folder:
    file.write_text("half")
    (folder / "b.txt").write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


def drafts():
    return list(Path().glob(".partial-*"))


def test_drafts_are_swept_up_once_their_writer_is_killed():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER], **pipes) as writer:
        writer.stdout.readline()
        atomic.write_text(Path("other.txt"), "while it lives")
        assert [path.read_text() for path in Path().glob(".partial-*/*/*.txt")] == ["half"] * 2
        writer.kill()
    assert len(drafts()) == 2
    atomic.write_text(Path("other.txt"), "after its death")
    assert list(Path().iterdir()) == [Path("other.txt")]


def test_what_only_looks_like_a_draft_is_kept():
    mine = [".partial-notes.txt", ".partial-0123456789ab/claim", ".partial-ba9876543210/drafts/a"]
    for path in map(Path, mine):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    atomic.write_text(Path("a.txt"), "new")
    assert [Path(name).read_text() for name in mine] == ["mine"] * 3


def test_a_staged_folder_is_published_like_any_new_folder():
    Path("plain").mkdir()
    with atomic.staging_folder(Path()) as folder:
        (folder / "a.txt").touch()
        atomic.rename_folder(folder, Path("run"))
    assert list(Path("run").iterdir()) == [Path("run/a.txt")] and not drafts()
    assert Path("run").stat().st_mode == Path("plain").stat().st_mode


def busy(monkeypatch, function, failures):
    """Make a rename fail as on Windows while a scanner has the file open."""
    rename, error = getattr(os, function), PermissionError(13, "In use by another process")
    error.winerror, remaining = 32, iter(range(failures, -1, -1))

    def attempt(*paths):
        if next(remaining):
            raise error
        rename(*paths)

    monkeypatch.setattr(os, function, attempt)


def test_renames_wait_for_a_scanner_but_not_for_ever(monkeypatch):
    busy(monkeypatch, "replace", 2)
    atomic.write_text(Path("a.txt"), "first")
    busy(monkeypatch, "rename", 2)
    Path("draft").mkdir()
    assert atomic.rename_folder(Path("draft"), Path("run")).is_dir()
    monkeypatch.setattr(atomic, "_RETRY_SECONDS", (0, 0))
    busy(monkeypatch, "replace", 100)
    with pytest.raises(PermissionError, match=r"a\.txt"):
        atomic.write_text(Path("a.txt"), "second")
    assert Path("a.txt").read_text() == "first" and not drafts()
