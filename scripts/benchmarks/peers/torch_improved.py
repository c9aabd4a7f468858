"""cifar10_improved's network in PyTorch, without augmentation: DATA.npz EPOCHS.

It has the preset's first weights and schedule, which decide the accuracy of so short a run.
Channels-last, and in bfloat16 where the processor has it. Prints the last epoch's seconds.
"""

import json
import math
import sys
import time

import numpy as np
import torch
from torch import nn

BATCH, BLOCKS = 128, ((32, 0.24), (64, 0.3), (128, 0.3))
SIXTEEN_BITS = torch.cpu._is_avx512_bf16_supported()


def network():
    stack, inputs = [], 3
    for width, dropout in BLOCKS:
        for channels in (inputs, width):
            conv = nn.Conv2d(channels, width, 3, padding=1, bias=False)
            nn.init.kaiming_normal_(conv.weight)
            stack += [conv, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
        stack += [nn.MaxPool2d(2), nn.Dropout(dropout)]
        inputs = width
    stack += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 256), nn.BatchNorm1d(256)]
    stack += [nn.ReLU(), nn.Dropout(0.45), nn.Linear(256, 10)]
    for dense in (stack[-5], stack[-1]):
        nn.init.xavier_uniform_(dense.weight)
        nn.init.zeros_(dense.bias)
    return nn.Sequential(*stack).to(memory_format=torch.channels_last)


def logits(model, pixels):
    with torch.autocast("cpu", torch.bfloat16, enabled=SIXTEEN_BITS):
        return model(pixels.permute(0, 3, 1, 2) / 255).float()


def main(data_file, epochs):
    data = {key: torch.from_numpy(array) for key, array in np.load(data_file).items()}
    model = network()
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    steps = int(epochs) * math.ceil(len(data["x_train"]) / BATCH)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(int(epochs)):
        started = time.perf_counter()
        for rows in torch.randperm(len(data["x_train"])).tensor_split(steps // int(epochs)):
            guess = logits(model, data["x_train"][rows])
            nn.functional.cross_entropy(guess, data["y_train"][rows]).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        epoch = time.perf_counter() - started
    with torch.no_grad():
        parts = data["x_test"].split(BATCH)
        labels = torch.cat([logits(model.eval(), part).argmax(1) for part in parts])
    accuracy = (labels == data["y_test"]).float().mean().item()
    print(json.dumps({"accuracy": accuracy, "epoch": epoch}))


if __name__ == "__main__":
    main(*sys.argv[1:])
