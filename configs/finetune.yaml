# Your own photos: a new output layer on a pretrained network, trained by epochs.
data:
  source: photos  # class folders, a zip or tar of them, or a CSV

model:
  name: mobilenetv3_large
  dropout: 0.5

augment:
  flip: true  # with no other augmentation, the frozen network runs only once for each view

train:
  epochs: 12
  batch_size: 128
  learning_rate: 1e-3
  optimizer: {name: adamw, weight_decay: 1.0}
  schedule: {name: cosine, warmup: 0.1}
