import cnnlab.nn  # noqa: F401  TensorFlow must be loaded with cnnlab's settings.
