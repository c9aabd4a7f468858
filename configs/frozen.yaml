# Your own photos, quickly: an output layer solved in one step. `cnnlab train photos/` starts here.
data:
  source: photos  # class folders, a zip or tar of them, or a table
  validation: 0   # each training image is also predicted from the others, which serves instead

model:
  name: efficientnetv2_s
  max_pool: true
  dropout: 0

train:
  epochs: 1
  optimizer: ridge
