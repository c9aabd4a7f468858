name: format1
seed: 42
data:
  source: fashion_sample
  path: null
  validation: 0.1
  test: 0.15
  limit: null
  size:
  - 28
  - 28
  color: gray
  fit: stretch
  adapt: product
  group: null
  columns:
    path: null
    label: null
    split: null
    group: null
  splits: null
model:
  name: blocks
  standardize: true
  init: glorot
  whiten: false
  blocks:
  - filters: 4
    convs: 1
    kernel: 3
    padding: same
    batch_norm: true
    residual: false
    pool: max
    pool_early: false
    pool_padding: valid
    dropout: 0.1
  - filters: 8
    convs: 1
    kernel: 3
    padding: same
    batch_norm: false
    residual: false
    pool: max
    pool_early: false
    pool_padding: valid
    dropout: 0.0
  head:
    pooling: flatten
    dropout: 0.0
    dense: []
    l2: 0.0
  mirror_views: false
augment:
  flip: true
  shift: 0.05
  rotation: 0.0
  shear: 0.0
  zoom: 0.0
  fill: nearest
  brightness: 0.0
  contrast: 0.0
  cutout: 0.0
  mixup: 0.0
  cutmix: 0.0
train:
  epochs: 2
  batch_size: 128
  learning_rate: 0.01
  optimizer:
    name: adam
    beta1: 0.9
    beta2: 0.999
  schedule:
    name: constant
  label_smoothing: 0.0
  class_weights: none
  monitor: val_accuracy
  early_stopping: null
  plateau:
    factor: 0.3
    patience: 1
    floor: 1.0e-07
  tensorboard: false
  grid:
    rows: 1
    columns: 2
    start: null
runtime:
  precision: float32
  threads: 1
  backend: tensorflow
  strategy: none
  devices: null
