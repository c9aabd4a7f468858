"""Classify an image, or a folder of them, as a Keras script does: MODEL.keras PATH."""

import sys
from pathlib import Path

import keras

model, path = keras.saving.load_model(sys.argv[1]), sys.argv[2]
height, width, channels = model.input.shape[1:]
color = "rgb" if channels == 3 else "grayscale"
if Path(path).is_dir():
    images = keras.utils.image_dataset_from_directory(
        path, labels=None, color_mode=color, image_size=(height, width), shuffle=False
    )
else:
    picture = keras.utils.load_img(path, color_mode=color, target_size=(height, width))
    images = keras.utils.img_to_array(picture)[None]
print(*model.predict(images, verbose=0).argmax(axis=1))
