# A first model in half a minute, on a bundled sample of Fashion-MNIST. Needs no network.
data:
  source: fashion_sample

model:
  standardize: true
  whiten: true    # a frozen first layer that decorrelates neighbouring pixels
  init: identity
  blocks:         # each is convolution, max-pool, BatchNorm, ReLU, convolution, BatchNorm, ReLU
    - {filters: 16, convs: 2, batch_norm: true, pool_early: true}
    - {filters: 32, convs: 2, batch_norm: true, pool_early: true}
    - {filters: 64, convs: 2, batch_norm: true, pool_early: true}
  head: {pooling: max}

augment: {flip: true}

train:
  epochs: 4
  batch_size: 128
  learning_rate: 0.1
  optimizer: {name: muon}
  schedule: {name: linear}
  label_smoothing: 0.2
