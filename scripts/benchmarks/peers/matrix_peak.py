"""Prints the seconds that an airbench epoch would take at this machine's best matrix rate."""

import json
import timeit

import torch
from airbench import DEVICE, SIXTEEN_BITS, network
from torch.utils.flop_counter import FlopCounterMode

SIDE, IMAGES = 3072, 50_000


def main():
    images = torch.randn(100, 3, 32, 32, device=DEVICE)
    model = network(images)
    model[0].bias.requires_grad = False  # As in most epochs.
    with FlopCounterMode(display=False) as counter:
        model(images).sum().backward()
    matrix = torch.randn(SIDE, SIDE, device=DEVICE)
    matrix = matrix.bfloat16() if SIXTEEN_BITS else matrix
    seconds = min(timeit.repeat(lambda: (matrix @ matrix)[0, 0].item(), number=1, repeat=8))
    peak = 2 * SIDE**3 / seconds
    print(json.dumps({"epoch": counter.get_total_flops() / len(images) * IMAGES / peak}))


if __name__ == "__main__":
    main()
