import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnnlab.data import cache
from cnnlab.data.rows import cached_rows

WIDTH = 500


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch):
    monkeypatch.setenv("CNNLAB_CACHE", "cache")


def computed_for(numbers, rule="rule"):
    """Ask for rows that repeat their key, and return the keys that had to be computed."""
    keys, asked = np.array(numbers, np.uint64), []

    def compute(positions):
        asked.extend(keys[positions].tolist())
        for start in range(0, len(positions), 7):
            yield keys[positions[start : start + 7], None].repeat(WIDTH, axis=1)

    rows = cached_rows("features", rule, keys, (WIDTH,), np.float16, compute)
    assert rows.shape == (len(keys), WIDTH) and (rows == keys[:, None]).all()
    return asked


def test_rows_come_from_any_earlier_entries_in_the_order_of_the_keys():
    assert computed_for([3, 1, 3, 2]) == [3, 1, 2]
    assert computed_for([7, 8]) == [7, 8]
    assert computed_for([8, 9, 1]) == [9]
    assert computed_for([2]) == computed_for([9, 8, 7, 3, 2, 1]) == computed_for([]) == []
    assert computed_for([1], "another rule") == [1]


@given(st.uuids(), st.lists(st.lists(st.integers(0, 30), max_size=40), max_size=6))
def test_no_row_is_ever_computed_twice(rule, calls):
    asked = [key for keys in calls for key in computed_for(keys, rule)]
    assert sorted(asked) == sorted({key for keys in calls for key in keys})
    for entry in cache.entries():
        cache.remove(entry)


@pytest.mark.parametrize(("first", "last"), [(0, 1), (1, 0), (1, 1)])
def test_adding_and_removing_images_does_not_pile_up_copies(first, last):
    for step in range(8):
        computed_for(range(first * step, 200 + last * step))
    assert sum(entry.size for entry in cache.entries()) < 1.1 * 200 * WIDTH * 2
    assert computed_for(range(200)) == []


@pytest.mark.parametrize("keys", [np.array([b"a\0", b"ab"]), np.array([[1, 0], [1, 2]], np.uint64)])
def test_the_result_is_a_read_only_map_for_any_form_of_key(keys):
    rows = cached_rows("features", "rule", keys, (), np.int32, lambda positions: positions + 5)
    assert isinstance(rows, np.memmap) and not rows.flags.writeable and rows.tolist() == [5, 6]


def test_a_row_that_could_not_be_computed_is_asked_for_again():
    keys = np.arange(3)
    assert cached_rows("pixels", "r", keys, (), int, lambda _: [4, None, 6]).tolist() == [4, 0, 6]
    assert cached_rows("pixels", "r", keys[1:2], (), int, lambda _: [None]).tolist() == [0]
    assert cached_rows("pixels", "r", keys, (), int, lambda _: [5]).tolist() == [4, 5, 6]
    assert cached_rows("pixels", "r", keys, (), int, pytest.fail).tolist() == [4, 5, 6]


def test_too_few_rows_are_never_kept():
    with pytest.raises(ValueError, match="shorter"):
        cached_rows("pixels", "rule", np.arange(3), (), int, lambda _: [1, 2])
    assert not cache.entries()
