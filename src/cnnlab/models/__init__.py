"""The networks. Call `backend.start` before importing a module that uses Keras."""
