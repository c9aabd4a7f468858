"""Everything that needs Keras. Importing this package loads TensorFlow, which takes seconds."""

from cnnlab.nn import tf_startup

tf_startup.load()
