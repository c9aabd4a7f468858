"""Download every backbone's weights, so that training and the tests can then run offline."""

from cnnlab.config.backbones import BACKBONES
from cnnlab.data.pretrained import hub_weights
from cnnlab.progress import SILENT

if __name__ == "__main__":
    for name, backbone in BACKBONES.items():
        print(name, hub_weights(*backbone.pin, SILENT))
