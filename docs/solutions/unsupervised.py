"""Solutions that continue unsupervised.ipynb, and use its names. See ../course.md."""

from itertools import product


def exercise_1():
    """`denoising` does. `plain` has only ever been asked to copy, so it copies the holes too."""
    clean = mnist.valid.arrays[0][:1000]
    holed = clean * (np.random.RandomState(0).rand(*clean.shape) < 0.5)
    copied, repaired = (np.mean((m.reconstruct(holed) - clean) ** 2) for m in (plain, denoising))
    print(f"squared error: plain {copied:.4f}, denoising {repaired:.4f}")
    assert repaired < 0.7 * copied


def exercise_2():
    """With a = vW + b_h, exp(−E) = exp(v·b_v) Πⱼ exp(hⱼaⱼ).

    Each hⱼ is in one factor only, so the sum over all h is exp(v·b_v) Πⱼ (1 + exp(aⱼ)).
    """
    small, rng = dlt.RBM(6, 4), np.random.RandomState(0)
    for param in small.params:  # the biases start at zero, which would hide a mistake
        param.set_value(rng.randn(*param.get_value().shape).astype(param.dtype))
    W, b_v, b_h = (param.get_value() for param in (small.W, small.b_visible, small.b_hidden))

    v, every_h = np.array([1, 0, 1, 1, 0, 1]), np.array(list(product([0, 1], repeat=4)))
    by_sum = -np.log(sum(np.exp(v @ b_v + h @ b_h + v @ W @ h) for h in every_h))
    (by_formula,) = small.run(small.free_energy, [v])
    print(f"F by the sum {by_sum:.4f}, by the formula {by_formula:.4f}")
    assert np.isclose(by_sum, by_formula, atol=1e-4)


def exercise_3():
    """Most digits have a lower free energy upright, so the RBM finds them more probable that way.

    P(a) / P(b) = exp(F(b) − F(a)), in which Z cancels.
    """
    upright = mnist.valid.arrays[0][:1000]
    flipped = upright.reshape(-1, 28, 28)[:, ::-1].reshape(-1, 784)
    share = np.mean(rbm.run(rbm.free_energy, upright) < rbm.run(rbm.free_energy, flipped))
    print(f"{share:.0%} are more probable upright")
    assert share > 0.8


def exercise_4():
    """The RBM's features do better. They hold what 50,000 images taught it about strokes."""

    def error(features):
        train, valid = (
            dlt.Split(features(split.arrays[0]), split.arrays[1])
            for split in (labelled, mnist.valid)
        )
        model = dlt.LogisticRegression(train.arrays[0].shape[1], 10)
        dlt.train(model.objective(), train, batch_size=10, epochs=100, progress=False)
        return dlt.evaluate(model, valid)

    on_pixels, on_features = error(lambda pixels: pixels), error(rbm.encode)
    print(f"validation error: {on_pixels:.1%} on pixels, {on_features:.1%} on features")
    assert on_features < on_pixels - 0.02


def exercise_5():
    """Far less evenly: a few shapes take most of the chains. Which ones is a matter of chance."""
    hot = dlt.RBM(784, 200)
    objective = hot.objective(k=2, persistent_chains=64)
    dlt.train(objective, mnist.train, learning_rate=0.003, epochs=4, **adam)
    with_cooling, without = (
        np.bincount(judge.predict(samples), minlength=10)
        for samples in (invented, hot.sample(start, steps=2000)[0])
    )
    print(f"chains for each digit: {with_cooling} with cooling, {without} without")
    assert without.std() > 1.5 * with_cooling.std()
