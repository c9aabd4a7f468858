# CIFAR-10 in ten epochs, by the fast recipe (after Keller Jordan's airbench).
data:
  source: cifar10

model:
  standardize: true
  whiten: true    # a frozen first layer that decorrelates neighbouring pixels
  init: identity
  blocks:         # each is convolution, max-pool, BatchNorm, ReLU, convolution, BatchNorm, ReLU
    - {filters: 48, convs: 2, batch_norm: true, pool_early: true}
    - {filters: 192, convs: 2, batch_norm: true, pool_early: true}
    - {filters: 256, convs: 2, batch_norm: true, pool_early: true}
  head: {pooling: max}

augment: {flip: true, shift: 0.075, fill: reflect}

train:
  epochs: 10
  batch_size: 500
  learning_rate: 0.14
  optimizer: {name: muon}
  schedule: {name: linear}
  label_smoothing: 0.2
