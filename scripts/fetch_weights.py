"""Download every backbone's weights, so that training and the tests can then run offline."""

from cnnlab.data.pretrained import WEIGHTS, hub_weights
from cnnlab.progress import SILENT

if __name__ == "__main__":
    for name, source in WEIGHTS.items():
        print(name, hub_weights(*source, SILENT))
