from cnnlab import backend

backend.start()
