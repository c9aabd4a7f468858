from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cnnlab.config.schema import Data
from cnnlab.data.listing import Item
from cnnlab.data.splitting.assignment import EarlierSplits, Splitter
from cnnlab.data.splitting.grouping import Groups
from cnnlab.data.splitting.sampling import connected, pairs_sharing


def assigned(labels, groups, earlier=None, **settings):
    items, rows = [Item(str(at), ()) for at in range(len(labels))], np.arange(len(labels))
    roots = connected(len(items), pairs_sharing(groups))
    grouped, data = Groups(roots, roots, roots), Data(source="x", **settings)
    return Splitter(items, labels, rows.astype("u8"), grouped, rows, data, True).assign(earlier)


@given(
    st.lists(st.tuples(st.sets(st.integers(0, 3), max_size=2), st.integers(0, 40)), min_size=1),
    st.integers(0, 2**32 - 1),
)
def test_groups_never_straddle_and_every_label_trains(rows, seed):
    labels, groups = [tuple(one) for one, _ in rows], [group for _, group in rows]
    splits, _ = assigned(labels, groups, split_seed=seed)
    sides, trained = defaultdict(set), set()
    for own, group, split in zip(labels, groups, splits, strict=True):
        sides[group].add(split)
        trained.update(own if split == "train" else ())
    assert all(len(found) == 1 for found in sides.values())
    assert trained == set().union(*labels)


def test_each_of_several_labels_gets_its_share():
    marks = np.random.default_rng(0).random((2000, 5)) < [0.6, 0.3, 0.1, 0.03, 0.01]
    splits, _ = assigned([tuple(np.flatnonzero(row)) for row in marks], np.arange(2000) // 2)
    held, totals = marks[np.array(splits) == "test"].sum(axis=0), marks.sum(axis=0)
    assert (np.abs(held - 0.15 * totals) <= np.maximum(1, 0.01 * totals)).all()


def test_one_large_group_does_not_swell_a_held_out_split():
    for seed in range(20):
        splits, _ = assigned([(0,)] * 100, [0] * 40 + list(range(1, 61)), split_seed=seed)
        assert Counter(splits)["test"] == 15


def test_recorded_splits_that_new_groups_would_starve_give_way_to_fresh_ones():
    labels, groups = [(at % 2,) for at in range(300)], [at % 100 for at in range(300)]
    before, _ = assigned(labels, range(300))
    earlier = EarlierSplits(Path("old"), {str(at): split for at, split in enumerate(before)})
    splits, notes = assigned(labels, groups, earlier)
    assert splits == assigned(labels, groups)[0] and "split afresh" in notes[0]
