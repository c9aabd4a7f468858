# Three unpadded convolutions and plain SGD, as a first PyTorch tutorial has them.
data:
  source: cifar10

model:
  init: torch  # uniform within 1/sqrt(fan-in)
  blocks:
    - {filters: 64, padding: valid}
    - {filters: 64, padding: valid}
    - {filters: 128, padding: valid}
  head:
    dense:
      - {units: 256}

train:
  epochs: 10
  batch_size: 32
  learning_rate: 0.01
  optimizer: {name: sgd}
  grid: {rows: 4, columns: 5}
