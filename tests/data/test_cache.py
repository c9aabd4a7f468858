import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

from cnnlab.data import cache
from cnnlab.data.images import many as images
from cnnlab.data.images.decoding import decode
from cnnlab.data.images.loading import ImageSpec
from cnnlab.data.listing import Listing
from cnnlab.errors import DataError
from cnnlab.progress import SILENT
from tests.helpers import dataset_of, invoke, python, write_classes, write_images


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


def files_in(folder):
    return {path for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["downloads", "features", "archives", "pixels"])
def test_a_users_files_survive_clearing_and_eviction(kind, monkeypatch):
    monkeypatch.setenv("CNNLAB_CACHE_LIMIT_GB", "1.5e-6")
    own = fill("old")
    shutil.copytree(own.parent, f"cache/{kind}/copy of an entry")
    for name in ("a.zip", "a.lock", ".partial-a/b", "0123456789abcdef01234567/whole/b"):
        Path("cache", kind, name).parent.mkdir(parents=True, exist_ok=True)
        Path("cache", kind, name).write_bytes(bytes(5000))
    users = {path for path in files_in("cache") if own.parent.name not in path.parts[2]}
    assert fill("new").exists() and not own.exists()
    invoke("cache", "--clear")
    assert files_in("cache") == users and len(users) == 6


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_running_out_of_memory_is_said_and_not_remembered():
    Image.new("RGB", (9000, 9000), "white").save("large.png", compress_level=1)
    Path("starved.py").write_text(
        "import psutil, resource\n"
        "from cnnlab.data.images.decoding import ImageSpec, Listing, decode\n"
        "from cnnlab.progress import SILENT\n"
        "limit = psutil.Process().memory_info().vms + 200 * 2**20\n"
        "resource.setrlimit(resource.RLIMIT_AS, (limit, limit))\n"
        "decode(Listing([], ['large.png']), ImageSpec(8, 8, 1), SILENT)\n"
    )
    assert "DataError: There is not enough memory to decode" in python("starved.py").stderr
    decoded = decode(Listing([], ["large.png"]), ImageSpec(8, 8, 1), SILENT)
    assert not decoded.unreadable and (decoded.pixels == 255).all()


def before_the_first_image(monkeypatch, action):
    actions, load = [action], images.load_image

    def interrupted(*both):
        if actions:
            actions.pop()()
        return load(*both)

    monkeypatch.setattr(images, "load_image", interrupted)


@pytest.mark.parametrize("packed", [False, True])
def test_clearing_the_cache_during_a_read_loses_no_image(packed, monkeypatch):
    source = shutil.make_archive("d", "zip", write_classes("d")) if packed else write_classes("d")
    cleared = []
    before_the_first_image(
        monkeypatch, lambda: cleared.append(python("-m", "cnnlab", "cache", "--clear"))
    )
    dataset = dataset_of(source)
    assert cleared[0].returncode == 0 and not dataset.unreadable
    assert dataset.pixels.any(axis=(1, 2, 3)).sum() == 40


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("made_again", [False, True])
def test_deleting_the_cache_by_hand_stops_a_read_and_blames_no_image(
    packed, made_again, monkeypatch
):
    source = shutil.make_archive("d", "zip", write_classes("d")) if packed else write_classes("d")

    def delete():
        shutil.rmtree("cache")
        if made_again:
            fill("by another command")

    before_the_first_image(monkeypatch, delete)
    with pytest.raises(DataError, match="deleted while in use"):
        dataset_of(source)
    assert not dataset_of(source).unreadable


@pytest.mark.parametrize("tidy", [lambda: fill("another"), lambda: invoke("cache", "--clear")])
def test_what_a_kill_left_goes_with_the_next_entry_or_clearing(tidy):
    Path("killed.py").write_text(
        "import psutil\n"
        "from cnnlab.data import cache\n"
        "def build(folder):\n"
        "    (folder / 'half').touch()\n"
        "    psutil.Process().kill()\n"
        "cache.cached('features', 'key', 1, build)\n"
    )
    python("killed.py")
    assert "half" in {path.name for path in files_in("cache")}
    tidy()
    assert not files_in("cache/features")


def test_readers_that_have_ended_do_not_pile_up():
    read = "from cnnlab.data import cache; cache.cached('archives', 'key', 1, lambda _: None)"
    for _ in range(3):
        assert python("-c", f"{read}; import os; os._exit(0)").returncode == 0
    assert len(list(Path("cache").glob("archives/*/readers/*"))) == 1
