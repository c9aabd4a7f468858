# A small CIFAR-10 network with no regularisation: its curves show overfitting.
data:
  source: cifar10
  validation: 0.2

model:
  blocks:
    - {filters: 16, convs: 2}
    - {filters: 32, convs: 2}
  head:
    dense:
      - {units: 128}

train:
  epochs: 20
  batch_size: 64
  learning_rate: 1e-3
  grid: {rows: 10, columns: 10, start: 0}
