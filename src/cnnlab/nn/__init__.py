"""Everything that needs Keras. Importing this package loads its backend, which takes seconds."""

from cnnlab import backend
from cnnlab.nn import startup

startup.load(backend.chosen)
