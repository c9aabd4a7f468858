"""Training through Keras's `fit`. Call `backend.start` before importing its modules."""
