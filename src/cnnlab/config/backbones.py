"""The pretrained networks: one entry for each. The weights are timm's, by Ross Wightman et al."""

from dataclasses import dataclass

IMAGENET_1K = "Apache-2.0; trained on ImageNet-1k, whose terms allow only non-commercial use"
IMAGENET_21K = IMAGENET_1K.replace("1k", "21k")


@dataclass(frozen=True)
class Backbone:
    builder: str
    """`module:function` under `cnnlab.models.backbones`. It also names timm's weights."""
    repository: str
    revision: str
    sha256: str
    licence: str = IMAGENET_1K
    side: int = 224
    """The longer side of the input, unless `data.size` is set."""
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    deviation: tuple[float, ...] = (0.229, 0.224, 0.225)
    norm_epsilon: float = 1e-5

    @property
    def pin(self) -> tuple[str, str, str]:
        return self.repository, self.revision, self.sha256


BACKBONES = {
    "resnet18": Backbone(
        "resnet:resnet18",
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "resnet50": Backbone(
        "resnet:resnet50",
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
    "mobilenetv3_small": Backbone(
        "mobile:mobilenetv3_small",
        "timm/mobilenetv3_small_100.lamb_in1k",
        "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
        "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
    ),
    "mobilenetv3_large": Backbone(
        "mobile:mobilenetv3_large",
        "timm/mobilenetv3_large_100.ra_in1k",
        "96f46a1c52932f27492dff66c72378eb99b443a7",
        "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    ),
    "efficientnet_b0": Backbone(
        "mobile:efficientnet_b0",
        "timm/efficientnet_b0.ra_in1k",
        "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
    ),
    "efficientnetv2_s": Backbone(
        "mobile:efficientnetv2_s",
        "timm/tf_efficientnetv2_s.in21k",
        "91e43067637cfaf6f3d55d927a7d6a96a481ff8c",
        "c72d0066f2aedcafbfb6474d47a290dec817041d64f5d878555bcf5a703b2b25",
        IMAGENET_21K,
        side=160,
        mean=(0.5, 0.5, 0.5),
        deviation=(0.5, 0.5, 0.5),
        norm_epsilon=1e-3,
    ),
    "convnext_tiny": Backbone(
        "convnext:convnext_tiny",
        "timm/convnext_tiny.fb_in22k",
        "342f2588bb2ea79d793d0712c9be16ec6ae0149a",
        "2b40f8d53b566a8c08c0c75f93ff5ac6fa33bd213afb27ee40766af7ffe5943b",
        IMAGENET_21K,
        side=160,
    ),
}
