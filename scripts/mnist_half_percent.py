#!/usr/bin/env python3
"""A convolutional network from dlt's public layers, which beats the tutorial's best on MNIST.

Its settings were chosen on the validation split. The test split is scored once, at the end.
"""

import argparse

import numpy as np

import dlt
from dlt.layers import BatchNorm, Conv, Dense, Dropout, Flatten, MaxPool, Softmax


def network(rng: np.random.RandomState) -> dlt.ClassificationModel:
    """Two blocks of two 3×3 convolutions, and one dense hidden layer."""
    layers: list[dlt.layers.Layer] = []
    for channels, maps in [(1, 32), (32, 64)]:
        layers += [Conv(rng, channels, maps, 3), BatchNorm(maps, "relu")]
        layers += [Conv(rng, maps, maps, 3), MaxPool(2), BatchNorm(maps, "relu")]
    layers += [Flatten(), Dense(rng, 64 * 4 * 4, 256), BatchNorm(256, "relu"), Dropout(rng, 0.4)]
    return dlt.ClassificationModel([*layers, Softmax(256, 10)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=25)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", metavar="FILE", help="save the model here")
    args = parser.parse_args()

    mnist, model = dlt.load_mnist(), network(np.random.RandomState(args.seed))
    history = dlt.train(
        model.objective(l2=2.5e-4),
        mnist.train,
        mnist.valid,
        optimizer="momentum",
        learning_rate=dlt.cosine(0.05, args.epochs),
        epochs=args.epochs,
        patience=None,  # the schedule has to run to its end
        augment=dlt.shifted(2),
        shuffle=True,
        seed=args.seed,
    )
    print(history)
    print(f"test error {dlt.evaluate(model, mnist.test):.2%}")
    if args.out:
        dlt.save(model, args.out)


if __name__ == "__main__":
    main()
