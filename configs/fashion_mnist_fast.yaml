# Fashion-MNIST in four epochs, by the fast recipe (after Keller Jordan's airbench).
data:
  source: fashion_mnist

model:
  standardize: true
  whiten: true    # a frozen first layer that decorrelates neighbouring pixels
  init: identity
  blocks:         # convolution, max-pool, BatchNorm, ReLU; with convs: 2, the same again unpooled
    - {filters: 32, convs: 1, batch_norm: true, pool_early: true}
    - {filters: 64, convs: 2, batch_norm: true, pool_early: true}
    - {filters: 128, convs: 2, batch_norm: true, pool_early: true}
  head: {pooling: flatten}

augment: {flip: true, shift: 0.04}

train:
  epochs: 4
  batch_size: 256
  learning_rate: 0.07
  optimizer: {name: muon}
  schedule: {name: linear}
  label_smoothing: 0.1
