name: format2
seed: 42
data:
  source: fashion_sample
  path: null
  validation: 0.1
  test: 0.15
  folds: 0
  split_seed: 42
  limit: 120
  size:
  - 28
  - 28
  color: gray
  fit: stretch
  adapt: product
  range: null
  task: single_label
  label: null
  group: auto
  columns:
    path: null
    label: null
    split: null
    group: null
  corrections: null
  splits: null
model:
  name: blocks
  standardize: false
  init: glorot
  activation: relu
  whiten: false
  blocks:
  - filters: 8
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
    dropout: 0.2
    dense: []
    l2: 0.0
  mirror_views: false
  start_from: null
augment:
  flip: true
  shift: 0.1
  rotation: 10.0
  shear: 0.0
  zoom: 0.0
  fill: nearest
  brightness: 0.0
  contrast: 0.0
  cutout: 0.2
  mixup: 0.0
  cutmix: 0.0
train:
  epochs: 2
  batch_size: 32
  learning_rate: 0.01
  optimizer:
    name: adam
    beta1: 0.9
    beta2: 0.999
  schedule:
    name: constant
  label_smoothing: 0.0
  skip_easy: 0.0
  class_weights: none
  monitor: val_accuracy
  early_stopping: null
  plateau: null
  tensorboard: false
  grid:
    rows: 1
    columns: 2
    start: null
runtime:
  precision: float32
  threads: null
  backend: tensorflow
  strategy: none
  devices: null
