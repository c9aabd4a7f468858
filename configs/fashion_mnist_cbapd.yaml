# Convolution, BatchNorm, activation, pooling and dropout, on Fashion-MNIST.
data:
  source: fashion_mnist

model:
  blocks:
    - {filters: 32, batch_norm: true, pool_padding: same, dropout: 0.2}
    - {filters: 64, batch_norm: true, pool_padding: same}
  head:
    dropout: 0.2
    dense:
      - {units: 128}
    l2: 0.01  # on the output layer

train:
  epochs: 10
  batch_size: 128
  learning_rate: 1e-3
