# A deeper CIFAR-10 network with BatchNorm, dropout, augmentation and a cosine schedule.
data:
  source: cifar10

model:
  init: he
  standardize: false  # true gives each channel mean 0 and deviation 1
  blocks:
    - {filters: 32, convs: 2, batch_norm: true, dropout: 0.24}
    - {filters: 64, convs: 2, batch_norm: true, dropout: 0.3}
    - {filters: 128, convs: 2, batch_norm: true, dropout: 0.3}
  head:
    pooling: average
    dense:
      - {units: 256, batch_norm: true, dropout: 0.45, l2: 1e-4}

augment:
  flip: true
  shift: 0.2
  rotation: 20  # degrees
  shear: 0.2    # degrees
  zoom: 0.2

train:
  epochs: 100
  batch_size: 128
  learning_rate: 1e-3
  schedule: {name: cosine, final: 1e-6}
  plateau: {factor: 0.3, patience: 5, floor: 1e-7}  # multiplies the scheduled rate
  early_stopping: {patience: 15}
  grid: {rows: 2, columns: 4}
