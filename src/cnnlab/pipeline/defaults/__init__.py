"""What `cnnlab train DATA` chooses when there is no config."""
