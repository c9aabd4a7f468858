"""`cnnlab serve`: one model over HTTP, on Starlette and Uvicorn."""
