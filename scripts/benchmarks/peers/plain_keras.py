"""The five reference experiments as tutorials write them: NAME DATA.npz EPOCHS OUT.keras."""

import json
import sys
import time

import keras
import numpy as np
import tensorflow as tf
from keras import layers as k


def mnist_cnn():
    return [
        *(k.Conv2D(16, 5, padding="same", activation="relu"), k.MaxPooling2D()),
        *(k.Conv2D(36, 5, padding="same", activation="relu"), k.MaxPooling2D()),
        *(k.Dropout(0.25), k.Flatten(), k.Dense(128, activation="relu"), k.Dropout(0.5)),
    ]


def fashion_mnist_cbapd():
    def block(filters):
        conv = k.Conv2D(filters, 3, padding="same")
        return conv, k.BatchNormalization(), k.ReLU(), k.MaxPooling2D(padding="same")

    head = k.Flatten(), k.Dropout(0.2), k.Dense(128, activation="relu")
    return [*block(32), k.Dropout(0.2), *block(64), *head]


def cifar10_basic():
    def block(filters):
        convs = [k.Conv2D(filters, 3, padding="same", activation="relu") for _ in range(2)]
        return *convs, k.MaxPooling2D()

    return [*block(16), *block(32), k.Flatten(), k.Dense(128, activation="relu")]


def cifar10_sgd():
    as_in_torch = keras.initializers.VarianceScaling(1 / 3, distribution="uniform")
    stack, options = [], {"activation": "relu", "kernel_initializer": as_in_torch}
    for filters in (64, 64, 128):
        stack += [k.Conv2D(filters, 3, **options), k.MaxPooling2D()]
    return [*stack, k.Flatten(), k.Dense(256, **options)]


def cifar10_improved():
    stack = []
    for filters, rate in ((32, 0.24), (64, 0.3), (128, 0.3)):
        for _ in range(2):
            conv = k.Conv2D(filters, 3, padding="same", kernel_initializer="he_normal")
            stack += [conv, k.BatchNormalization(), k.ReLU()]
        stack += [k.MaxPooling2D(), k.Dropout(rate)]
    dense = k.Dense(256, kernel_regularizer=keras.regularizers.L2(1e-4))
    return [
        *stack,
        k.GlobalAveragePooling2D(),
        dense,
        k.BatchNormalization(),
        k.ReLU(),
        k.Dropout(0.45),
    ]


# Layers, batch size and validation share.
EXPERIMENTS = {
    "mnist_cnn": (mnist_cnn, 300, 0.2),
    "fashion_mnist_cbapd": (fashion_mnist_cbapd, 128, 0.1),
    "cifar10_basic": (cifar10_basic, 64, 0.2),
    "cifar10_sgd": (cifar10_sgd, 32, 0.1),
    "cifar10_improved": (cifar10_improved, 128, 0.1),
}


def main(name, data_file, epochs, out):
    keras.utils.set_random_seed(42)
    stack, batch_size, share = EXPERIMENTS[name]
    data = np.load(data_file)
    x, y = data["x_train"].astype("float32") / 255, data["y_train"]
    penalty = keras.regularizers.L2(0.01) if name == "fashion_mnist_cbapd" else None
    output = k.Dense(10, activation="softmax", kernel_regularizer=penalty)
    model = keras.Sequential([keras.Input(x.shape[1:]), *stack(), output])
    optimizer = "sgd" if name == "cifar10_sgd" else "adam"
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    cut = round(len(x) * (1 - share))
    training = {"x": x[:cut], "y": y[:cut], "batch_size": batch_size}
    if name == "cifar10_improved":
        moves = {"width_shift_range": 0.2, "height_shift_range": 0.2, "rotation_range": 20}
        generator = tf.keras.preprocessing.image.ImageDataGenerator(
            shear_range=0.2, zoom_range=0.2, horizontal_flip=True, **moves
        )
        training = {"x": generator.flow(**training)}
    ends = [time.perf_counter()]
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(
        **training,
        validation_data=(x[cut:], y[cut:]),
        epochs=int(epochs),
        callbacks=[clock],
        verbose=0,
    )
    _, accuracy = model.evaluate(data["x_test"].astype("float32") / 255, data["y_test"], verbose=0)
    model.save(out)
    print(json.dumps({"accuracy": accuracy, "epoch": ends[-1] - ends[-2]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
