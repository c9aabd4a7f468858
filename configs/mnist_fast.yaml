# MNIST in two epochs, by the fast recipe (after Keller Jordan's airbench).
data:
  source: mnist

model:
  standardize: true
  whiten: true    # a frozen first layer that decorrelates neighbouring pixels
  init: identity
  blocks:         # each is convolution, max-pool, BatchNorm, ReLU, convolution, BatchNorm, ReLU
    - {filters: 16, convs: 2, batch_norm: true, pool_early: true}
    - {filters: 48, convs: 2, batch_norm: true, pool_early: true}
    - {filters: 64, convs: 2, batch_norm: true, pool_early: true}
  head: {pooling: max}

augment: {shift: 0.05}

train:
  epochs: 2
  scales: [0.65, 1]   # the first epoch sees smaller pictures
  batch_size: 256
  learning_rate: 0.1
  optimizer: {name: muon}
  schedule: {name: linear}
  label_smoothing: 0.2
