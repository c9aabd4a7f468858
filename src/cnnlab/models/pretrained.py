"""A pretrained backbone with a new output layer."""

from dataclasses import dataclass
from typing import Any

import keras
from keras import layers

from cnnlab.config.models import PretrainedModel
from cnnlab.data.pretrained import REPOSITORIES, Tensors, folded
from cnnlab.errors import DataError
from cnnlab.models.backbones.architectures import BACKBONES, Backbone
from cnnlab.models.blueprint import Blueprint
from cnnlab.runs.checkpoint import Arrays

FEATURE_NORM, STAGE_POOL = "feature_norm", "stage_pool"
# Earlier stages see colour and texture that ImageNet's last one has learned to ignore.
_POOLED_STAGES = 5
# MobileNetV3 has one more layer after its pool.
_EMBEDDINGS = {"mobilenetv3_small": 1024, "mobilenetv3_large": 1280}


@dataclass(frozen=True)
class Pretrained:
    """The network, and the places where fine-tuning cuts it."""

    name: str
    network: keras.Model
    frozen_end: Any
    features: Any
    sources: dict[str, tuple[str, str | None]]

    def arrays_from(self, tensors: Tensors) -> Arrays:
        """Return timm's tensors under the names of the network's weights."""
        arrays: Arrays = {}
        for name, (conv, norm) in self.sources.items():
            layer = self.network.get_layer(name)
            try:
                kernel, bias = folded(tensors, conv, norm)
                if isinstance(layer, layers.DepthwiseConv2D):
                    kernel = kernel.transpose(0, 1, 3, 2)
                if kernel.shape != tuple(layer.kernel.shape):
                    raise ValueError(conv)
            except (KeyError, ValueError):
                raise DataError(
                    f"These weights are not those of {self.name}: they do not fit at '{conv}'. "
                    f"Use the model.safetensors of {REPOSITORIES[self.name]}."
                ) from None
            arrays |= {f"{name}/kernel": kernel, f"{name}/bias": bias}
        return arrays


def build_pretrained(model: PretrainedModel, plan: Blueprint) -> Pretrained:
    """The backbone's weights are zero until they are loaded."""
    net = Backbone(plan)
    image, x = plan.scaled_input()
    maps = list(BACKBONES[model.name](net, x))
    maps = maps[-(model.unfreeze + 1 if model.unfreeze else _POOLED_STAGES) :]
    pooled = [
        layers.GlobalAveragePooling2D(keepdims=True, **plan.named(f"{STAGE_POOL}{number}"))(stage)
        for number, stage in enumerate(maps, start=1)
    ]
    if width := _EMBEDDINGS.get(model.name):
        pooled.append(net.conv(pooled[-1], "conv_head", None, width, activation="hard_silu"))
    x = layers.Concatenate(**plan.named("stages"))(pooled)
    features = layers.Flatten(name="features", dtype="float32")(x)
    # A frozen BatchNorm is the stock layer that standardises by weights which can be saved.
    norm = layers.BatchNormalization(
        center=False, scale=False, trainable=False, name=FEATURE_NORM, dtype="float32"
    )
    x = plan.dropout(norm(features), model.dropout, "head_dropout")
    output = layers.Dense(plan.classes, kernel_initializer="zeros", name="logits", dtype="float32")
    network = keras.Model(image, output(x), name="network")
    frozen_end = maps[0] if model.unfreeze else features
    for layer in keras.Model(image, frozen_end).layers:
        layer.trainable = False
    return Pretrained(model.name, network, frozen_end, features, net.sources)
