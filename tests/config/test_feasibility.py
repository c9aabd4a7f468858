import pytest

from cnnlab.config.feasibility import check_feasible
from cnnlab.errors import ConfigError
from tests.helpers import preset


@pytest.mark.parametrize(
    ("overrides", "batch", "message"),
    [
        (["data.size=4"], 1, r"blocks\[2\] pools a 1x1 feature map. Use at most 2 pooled blocks"),
        (["data.size=8", "model.blocks.1.padding=valid"], 1, r"blocks\[1\] shrinks a 2x2"),
        (["data.size=4096", "model.head={dense: [{units: 60000}]}"], 1, "parameters, too many"),
        (["data.size=4096"], 100_000, "Lower train.batch_size"),
    ],
)
def test_what_cannot_be_built_is_refused(overrides, batch, message):
    with pytest.raises(ConfigError, match=message):
        config = preset("cifar10_improved", *overrides)
        check_feasible(config, (*config.data.size, 3), 10, batch)
