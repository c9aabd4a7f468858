"""What a model is asked: one class for each image, or any number of labels."""
