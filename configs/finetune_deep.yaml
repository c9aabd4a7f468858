# Your own photos, with more training: the last stages of a pretrained network train too.
data:
  source: photos  # class folders, a zip or tar of them, or a table

model:
  name: efficientnetv2_s
  dropout: 0.5
  max_pool: true
  unfreeze: 1         # stages, counted from the end
  unfreeze_rate: 0.3  # their share of the learning rate
  head_epochs: 8

augment:
  flip: true  # with no other augmentation, the frozen stages run only once for each view

train:
  epochs: 3
  batch_size: 32
  learning_rate: 3e-4
  optimizer: {name: adamw, weight_decay: 1.0}
  schedule: {name: cosine, warmup: 0.15}
  label_smoothing: 0.1
