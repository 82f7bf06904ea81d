"""Solutions that continue supervised.ipynb, and use its names. See ../course.md."""


def exercise_1():
    """Logistic regression's, about 8 %: (xW₁ + b₁)W₂ + b₂ = x(W₁W₂) + (b₁W₂ + b₂)."""
    model = dlt.ClassificationModel([Dense(0, 784, 50), Softmax(50, 10)])
    dlt.train(model.objective(), mnist.train, epochs=5, shuffle=True, progress=False)
    error = dlt.evaluate(model, mnist.valid)
    print(f"validation error {error:.1%}")
    assert 0.06 < error < 0.1

    W1, b1, W2, b2 = (param.get_value() for param in model.params)
    images = mnist.valid.arrays[0]
    collapsed = np.argmax(images @ (W1 @ W2) + (b1 @ W2 + b2), axis=1)
    assert np.mean(collapsed == model.predict(images)) > 0.999


def exercise_2():
    """Only the softmax's bias, which is how common each class is.

    W₂'s gradient has the factor h = tanh(0) = 0, and W₁'s has the factor W₂ = 0, so neither moves.
    """
    model = dlt.MLP(784, [200], 10)
    for W in model.weights:
        W.set_value(np.zeros_like(W.get_value()))
    dlt.train(model.objective(), mnist.train, epochs=1, progress=False)
    error = dlt.evaluate(model, mnist.valid)
    print(f"validation error {error:.1%}")
    assert error > 0.85
    assert not any(W.get_value().any() for W in model.weights)


def exercise_3():
    """11 %. The sides go 28 → 24 → 12 → 8 → 4, so the hidden layer has 16 · 4 · 4 inputs."""
    convolutions = (8 * 1 * 5 * 5 + 8) + (16 * 8 * 5 * 5 + 16)
    dense = (16 * 4 * 4 * 100 + 100) + (100 * 10 + 10)
    total = sum(param.get_value().size for param in lenet.params)
    print(f"{convolutions:,} of {total:,} parameters")
    assert convolutions + dense == total
    assert round(convolutions / total, 2) == 0.11


def exercise_4():
    """LeNet. Its filters find a stroke wherever it lies, and pooling hides part of the shift.

    Each weight of the MLP belongs to one pixel. LeNet's last layers are tied to places too, so
    it also gets worse.
    """
    images, labels = mnist.valid.arrays
    moved = np.roll(images.reshape(-1, 28, 28), 2, axis=2).reshape(-1, 784)
    of_mlp, of_lenet = (np.mean(model.predict(moved) != labels) for model in (mlp, lenet))
    print(f"error on moved digits: MLP {of_mlp:.1%}, LeNet {of_lenet:.1%}")
    assert dlt.evaluate(lenet, mnist.valid) < of_lenet < 0.6 * of_mlp
