# CIFAR-10 in thirteen epochs, by the fast recipe (after Keller Jordan's airbench).
data:
  source: cifar10

model:
  standardize: true
  whiten: true    # a frozen first layer that decorrelates neighbouring pixels
  init: identity
  activation: silu
  blocks:         # each is convolution, max-pool, BatchNorm, SiLU, convolution, BatchNorm, SiLU
    - {filters: 48, convs: 2, batch_norm: true, pool_early: true}
    - {filters: 192, convs: 2, batch_norm: true, pool_early: true}
    - {filters: 224, convs: 2, batch_norm: true, pool_early: true}
  head: {pooling: average}

augment: {flip: true, shift: 0.075, fill: reflect}

train:
  epochs: 13
  batch_size: 1000
  learning_rate: 0.13
  optimizer: {name: muon, bias_rate: 0.4, dense_rate: 0.06}
  schedule: {name: linear}
  label_smoothing: 0.2
