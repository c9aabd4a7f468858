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
    - {filters: 160, convs: 2, batch_norm: true, pool_early: true}
    - {filters: 320, convs: 2, batch_norm: true, pool_early: true}
  head: {pooling: average}

augment: {flip: true, shift: 0.075, fill: reflect}

train:
  epochs: 13
  scales: [0.75, 0.75, 0.75, 1]   # the first nine epochs see pictures of 24 pixels
  batch_size: 500
  learning_rate: 0.12
  optimizer: {name: muon, bias_rate: 0.35, dense_rate: 0.06}
  schedule: {name: linear}
  label_smoothing: 0.2
