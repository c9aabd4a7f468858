# The classic two-convolution network for handwritten digits.
seed: 10

data:
  source: mnist
  validation: 0.2
  split_seed: 10

model:
  blocks:  # each is convolution, ReLU, 2x2 max-pool
    - {filters: 16, kernel: 5}
    - {filters: 36, kernel: 5, dropout: 0.25}
  head:
    dense:
      - {units: 128, dropout: 0.5}

train:
  epochs: 10
  batch_size: 300
  learning_rate: 1e-3
  grid: {rows: 2, columns: 5, start: 240}
