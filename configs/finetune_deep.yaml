# Your own photos, more accurately: the last stages of a pretrained network train too.
data:
  source: photos  # class folders, a zip or tar of them, or a CSV

model:
  name: mobilenetv3_large
  dropout: 0.5
  unfreeze: 3         # stages, counted from the end
  unfreeze_rate: 0.7  # their share of the learning rate
  head_epochs: 3

augment:
  flip: true  # with no other augmentation, the frozen stages run only once for each view

train:
  epochs: 4
  batch_size: 32
  learning_rate: 3e-4
  optimizer: {name: adamw, weight_decay: 1.0}
  schedule: {name: cosine, warmup: 0.15}
  label_smoothing: 0.1
