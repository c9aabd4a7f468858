# Your own small images, from scratch. `cnnlab train DATA` uses this for simple ones.
data:
  source: images  # class folders, a zip or tar of them, a CSV or an .npz

model:
  standardize: true
  whiten: true    # a frozen first layer that decorrelates neighbouring pixels
  init: identity
  blocks:         # each is convolution, max-pool, BatchNorm, ReLU, convolution, BatchNorm, ReLU
    - {filters: 32, convs: 2, batch_norm: true, pool_early: true, pool_padding: same}
    - {filters: 64, convs: 2, batch_norm: true, pool_early: true, pool_padding: same}
    - {filters: 128, convs: 2, batch_norm: true, pool_early: true, pool_padding: same}
  head: {pooling: max}

augment: {shift: 0.06}  # add flip: true unless left and right matter, as in digits or text

train:
  epochs: 8
  batch_size: 256
  learning_rate: 0.1
  optimizer: {name: muon}
  schedule: {name: linear}
  label_smoothing: 0.2
