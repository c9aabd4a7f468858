"""The usual FastAPI and Keras server: MODEL.keras usual|tuned PORT."""

import io
import sys
from functools import partial

import keras
import numpy as np
import uvicorn
from fastapi import FastAPI, UploadFile
from PIL import Image

model, app = keras.saving.load_model(sys.argv[1]), FastAPI()
height, width, channels = model.input.shape[1:]
run = model.predict_on_batch if sys.argv[2] == "tuned" else partial(model.predict, verbose=0)


@app.get("/health")
def health():
    return {"status": "ok"}


@app.post("/predict")
def predict(file: UploadFile):
    picture = Image.open(io.BytesIO(file.file.read())).convert("RGB" if channels == 3 else "L")
    pixels = np.asarray(picture.resize((width, height)), np.float32)
    probabilities = run(pixels.reshape(1, height, width, channels))[0]
    return {"label": int(probabilities.argmax()), "confidence": float(probabilities.max())}


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[3]), log_level="error")
