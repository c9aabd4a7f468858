"""Keller Jordan's airbench94-muon recipe (arXiv:2404.00498) in PyTorch: DATA.npz EPOCHS.

Channels-last, and in bfloat16 where the device has it. Prints the test accuracy with one view.
"""

import json
import math
import sys
import time

import numpy as np
import torch
from torch import nn
from torch.nn import functional

BATCH, WIDTHS, SHIFT, STEM_EPOCHS = 2000, (64, 256, 256), 2, 3
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SIXTEEN_BITS = DEVICE == "cuda" or torch.cpu._is_avx512_bf16_supported()


def whitening_stem(images):
    patches = functional.unfold(images[:5000], 2).transpose(1, 2).reshape(-1, 12)
    values, vectors = torch.linalg.eigh(patches.T @ patches / len(patches))
    filters = (vectors / (values + 5e-4).sqrt()).T.reshape(12, 3, 2, 2)
    stem = nn.Conv2d(3, 24, 2)
    stem.weight = nn.Parameter(torch.cat([filters, -filters]), requires_grad=False)
    return stem


def conv(inputs, outputs):
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    nn.init.dirac_(layer.weight.data[:inputs])
    return layer


def norm_and_activation(width):
    norm = nn.BatchNorm2d(width, eps=1e-12, momentum=0.4)
    norm.weight.requires_grad = False
    return norm, nn.GELU()


def network(images):
    stack, inputs = [whitening_stem(images), nn.GELU()], 24
    for width in WIDTHS:
        stack += [conv(inputs, width), nn.MaxPool2d(2), *norm_and_activation(width)]
        stack += [conv(width, width), *norm_and_activation(width)]
        inputs = width
    head = nn.Linear(inputs, 10, bias=False)
    head.weight.data /= head.weight.data.std()
    model = nn.Sequential(*stack, nn.MaxPool2d(3), nn.Flatten(), head)
    return model.to(DEVICE, memory_format=torch.channels_last)


def logits(model, images):
    with torch.autocast(DEVICE, torch.bfloat16, enabled=SIXTEEN_BITS):
        return model(images.contiguous(memory_format=torch.channels_last)).float() / WIDTHS[-1]


@torch.no_grad()
def muon_step(kernel, velocity, rate):
    velocity.mul_(0.6).add_(kernel.grad)
    x = (kernel.grad + 0.6 * velocity).reshape(len(kernel), -1)
    x = x.to(torch.bfloat16 if SIXTEEN_BITS else torch.float32) / (x.norm() + 1e-7)
    for _ in range(3):
        gram = x @ x.T
        x = 3.4445 * x + (-4.7750 * gram + 2.0315 * gram @ gram) @ x
    kernel.mul_(len(kernel) ** 0.5 / kernel.norm()).sub_(x.reshape(kernel.shape), alpha=rate)


def shifted(padded):
    count, side = len(padded), padded.shape[-1] - 2 * SHIFT
    top, left = torch.randint(2 * SHIFT + 1, (2, count), device=DEVICE)
    windows = padded.unfold(2, side, 1).unfold(3, side, 1)
    return windows[torch.arange(count, device=DEVICE), :, top, left]


def train(model, images, labels, epochs):
    kernels = {
        p: torch.zeros_like(p) for p in model.parameters() if p.ndim == 4 and p.requires_grad
    }
    shifts = [layer.bias for layer in model if isinstance(layer, nn.BatchNorm2d)]
    groups = [([model[0].bias], 0.053), (shifts, 0.053), ([model[-1].weight], 0.67)]
    settings = [
        {"params": p, "peak": rate, "weight_decay": 2e-6 * BATCH / rate} for p, rate in groups
    ]
    optimizer = torch.optim.SGD(settings, momentum=0.85, nesterov=True)
    steps = len(images) // BATCH
    total, stem_steps = math.ceil(epochs * steps), STEM_EPOCHS * steps
    mirrored = torch.rand(len(images), 1, 1, 1, device=DEVICE) < 0.5
    padded = functional.pad(torch.where(mirrored, images.flip(-1), images), (SHIFT,) * 4, "reflect")
    for step in range(total):
        epoch, place = divmod(step, steps)
        if place == 0:
            order = torch.randperm(len(images), device=DEVICE)
        rows = order[place * BATCH : (place + 1) * BATCH]
        batch = shifted(padded[rows])
        model[0].bias.requires_grad = step < stem_steps
        guess = logits(model, batch.flip(-1) if epoch % 2 else batch)
        functional.cross_entropy(
            guess, labels[rows], label_smoothing=0.2, reduction="sum"
        ).backward()
        for group, span in zip(optimizer.param_groups, (stem_steps, total, total), strict=True):
            group["lr"] = group["peak"] * max(1 - step / span, 0)
        optimizer.step()
        for kernel, velocity in kernels.items():
            muon_step(kernel, velocity, 0.24 * (1 - step / total))
        model.zero_grad()


def main(data_file, epochs):
    data = {key: torch.from_numpy(array).to(DEVICE) for key, array in np.load(data_file).items()}
    x, x_test = (data[key].permute(0, 3, 1, 2).float() for key in ("x_train", "x_test"))
    deviation, mean = torch.std_mean(x, dim=(0, 2, 3), keepdim=True)
    x, x_test = (x - mean) / deviation, (x_test - mean) / deviation
    model, started = network(x), time.perf_counter()
    train(model, x, data["y_train"], float(epochs))
    epoch = (time.perf_counter() - started) / float(epochs)
    with torch.no_grad():
        labels = torch.cat([logits(model.eval(), part).argmax(1) for part in x_test.split(250)])
    print(
        json.dumps({"accuracy": (labels == data["y_test"]).float().mean().item(), "epoch": epoch})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
