import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cnnlab.data import cache
from cnnlab.data.images import many as images
from cnnlab.errors import DataError
from tests.helpers import dataset_of, invoke, write_classes, write_images


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch):
    monkeypatch.setenv("CNNLAB_CACHE", "cache")


def fill(key, size=1000):
    return cache.cached("pixels", key, size, lambda at: (at / "f").write_bytes(bytes(size)))


def test_images_are_decoded_once_and_a_changed_file_is_noticed():
    first = dataset_of(write_classes("d"))
    held = {entry.path for entry in cache.entries()}
    assert dataset_of("d").fingerprint() == first.fingerprint()
    assert {entry.path for entry in cache.entries()} == held
    shutil.copy(write_images("other", 8, 1)[0], "d/trouser/1_0.png")
    assert dataset_of("d").fingerprint() != first.fingerprint()


def test_only_added_and_changed_files_are_decoded_again(monkeypatch):
    write_classes("d")
    Path("d/trouser/broken.png").touch()
    dataset_of("d")
    added = write_images("d/sneaker", 7, 1, start=30)[0]
    changed = shutil.copy(write_images("other", 8, 1)[0], "d/trouser/1_0.png")
    Path("d/sneaker/7_3.png").unlink()
    opened, load = [], images.load_image
    monkeypatch.setattr(images, "load_image", lambda *both: opened.append(both[0]) or load(*both))
    updated = dataset_of("d")
    assert {Path(path).name for path in opened} == {added.name, Path(changed).name, "broken.png"}
    monkeypatch.setenv("CNNLAB_CACHE", "another")
    fresh = dataset_of("d")
    assert (updated.pixels == fresh.pixels).all() and updated.unreadable == fresh.unreadable


def test_the_least_recently_used_entry_makes_room(monkeypatch):
    monkeypatch.setenv("CNNLAB_CACHE_LIMIT_GB", "2.5e-6")
    old, recent = fill("old"), fill("recent")
    os.utime(old, (1, 1))
    assert fill("new").exists() and recent.exists() and not old.exists()
    with pytest.raises(DataError, match="over its limit"):
        fill("large", 3000)


def test_free_space_is_checked_first(monkeypatch):
    monkeypatch.setenv("CNNLAB_CACHE_LIMIT_GB", "1e12")
    with pytest.raises(DataError, match="GB free"):
        cache.cached("pixels", "key", 10**18, pytest.fail)


def test_writers_at_once_build_an_entry_once():
    built = []
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(lambda _: cache.cached("pixels", "key", 1, built.append), range(8)))
    assert len(found) == len(built) == 1


def test_the_command_shows_and_clears_only_its_own_entries():
    fill("key", 2_000_000)
    Path("cache/mine.txt").write_text("keep")
    assert "2.0" in invoke("cache").stdout
    assert "Freed 2 MB" in invoke("cache", "--clear").stdout
    assert not cache.entries() and Path("cache/mine.txt").exists()
