import time
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnnlab.config.loading import dump_config, load_config
from cnnlab.config.names import presets
from cnnlab.config.text.document import dotted
from cnnlab.config.text.keys import all_keys
from cnnlab.errors import ConfigError
from tests.helpers import TINY, preset

BASE = "data: {source: mnist}\nmodel: {blocks: [{filters: 4}]}\n"


def load(text, *overrides, path="experiment.yaml"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(text.encode())
    return load_config(Path(path), overrides)


@pytest.mark.parametrize("name", presets())
def test_a_saved_preset_reloads_equal(name):
    assert load(dump_config(preset(name))) == preset(name)
    assert preset(name).data.validation > 0 or preset(name).train.optimizer.name == "ridge"


def test_numbers_and_names_are_read_as_typed():
    assert load(BASE + "train: {learning_rate: 1e-3}").train.learning_rate == 0.001
    assert load(BASE, "train.learning_rate=3e-4").train.learning_rate == 0.0003
    for name in ("695e0514", "no", "on", "007"):
        assert load(f"{BASE}name: {name}").name == name
        assert load(dump_config(load(BASE, f"name={name}"))).name == name


def test_anchors_merges_a_bom_crlf_and_other_spellings_work():
    text = (
        "\ufeffdata: {source: CIFAR-10}\nmodel:\n  blocks:\n    - &b {filters: 4, kernel: 5}\n"
        "    - {<<: *b, filters: 8}\ntrain: {optimizer: Adam}\n"
    )
    config = load(text.replace("\n", "\r\n"))
    assert (config.data.source, config.train.optimizer.name) == ("cifar10", "adam")
    assert [(b.filters, b.kernel) for b in config.model.blocks] == [(4, 5), (8, 5)]
    assert load(BASE, "data.source=fashion-mnist").data.source == "fashion_mnist"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  epoch: 3", "line 4: unknown key 'train.epoch'. Did you mean 'train.epochs'?"),
        ("epochs: 3", "line 3: unknown key 'epochs'. Did you mean 'train.epochs'?"),
        ("seed: 1\nseed: 2", "line 4: 'seed' is given twice"),
        (
            "train:\n  optimizer: {momentum: 0.9}",
            "line 4: 'train.optimizer.momentum' has no effect",
        ),
        ("train: {optimizer: adma}", "Did you mean 'adam'?"),
        (
            "train:\n  epochs: many",
            "line 4: 'train.epochs' should be a valid integer, but is 'many'",
        ),
        ("train: {learning_rate: nan}", "finite"),
        ('name: "C:\\new\\table"', "Windows path"),
        ('name: "C:\\Users\\me"', "Windows path"),
        ("train:\n\tepochs: 3", "spaces, not tabs"),
        ("name: ../up", "a name cannot"),
        ("seed: !!python/object/apply:os.getpid []", "'seed' should be a valid integer"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(ConfigError) as error:
        load(BASE + text)
    assert message in str(error.value)


def test_overriding_a_tag_drops_the_old_variants_keys_in_any_order():
    text = BASE + "train: {optimizer: {name: adamw, weight_decay: 0.5}}"
    config = load(text, "train.optimizer.momentum=0.9", "train.optimizer.name=sgd")
    assert (config.train.optimizer.momentum, config.train.optimizer.weight_decay) == (0.9, 0)
    assert load(BASE, "model.name=resnet18").model.unfreeze == 0


def test_overrides_reach_into_lists_and_are_blamed_for_their_mistakes():
    assert load(BASE, "model.blocks[0].filters=9").model.blocks[0].filters == 9
    assert load(BASE, "data.size=[20, 30]").data.size == (20, 30)
    with pytest.raises(ConfigError, match=r"--set train.epochs=0: 'train.epochs' should be"):
        load(BASE, "train.epochs=0")
    with pytest.raises(ConfigError, match="has no item 3"):
        load(BASE, "model.blocks.3.filters=9")


def test_paths_are_relative_to_the_file_or_to_the_working_folder():
    text = BASE.replace("mnist", "photos")
    assert Path(load(text, path="sub/a.yaml").data.source) == Path("sub/photos").resolve()
    overridden = load(text, "data.source=other", path="sub/a.yaml")
    assert Path(overridden.data.source) == Path("other").resolve()


def test_a_name_that_is_built_in_and_a_path_is_refused():
    Path("mnist").mkdir()
    with pytest.raises(ConfigError, match=r"\./mnist"):
        load(BASE)
    assert load(BASE, "data.path=mnist").data.source == "mnist"


@pytest.mark.parametrize(
    "text",
    [
        "#" * 300_000,
        "a: " + "[" * 50_000,
        "a: &a [*a]",
        "k0: &k0 [x]\n" + "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n},' * 9}]\n" for n in range(12)),
    ],
    ids=["large", "deep", "looping", "expanding"],
)
def test_configs_past_the_limits_are_refused_quickly(text):
    started = time.perf_counter()
    with pytest.raises(ConfigError, match=r"too large|levels"):
        load(text)
    assert time.perf_counter() - started < 10


SCRAPS = st.lists(
    st.sampled_from([*"{}[]:,-&*!|>'\"#\n \t\\~0", "null", "<<", "name", "1e9", "é"]), max_size=6
).map("".join)


@given(st.integers(0, len(TINY)), st.integers(0, 30), SCRAPS)
def test_any_edit_ends_in_a_config_or_a_config_error(start, length, scrap):
    with suppress(ConfigError):
        config = load(TINY[:start] + scrap + TINY[start + length :])
        assert load(dump_config(config)) == config


@given(st.sampled_from([dotted(key) for key in all_keys()]), SCRAPS)
def test_any_override_ends_in_a_config_or_a_config_error(key, scrap):
    with suppress(ConfigError):
        assert load(TINY, f"{key}={scrap}").train.epochs > 0
