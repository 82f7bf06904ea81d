"""Solutions that continue your-own-model.ipynb, and use its names. See ../course.md."""


def exercise_1():
    """The slope is about (L(c + δ) − L(c − δ)) / 2δ. A far smaller δ would drown in rounding."""
    layer, points = RadialBasis(np.random.RandomState(0), 2, 4), train.arrays[0][:20]
    total = T.sum(layer(T.constant(points)))
    loss, gradient = theano.function([], total), theano.grad(total, layer.c).eval()

    centres, measured = layer.c.get_value(), np.zeros((4, 2))
    for place in np.ndindex(4, 2):
        for delta in (0.01, -0.01):
            moved = centres.copy()
            moved[place] += delta
            layer.c.set_value(moved)
            measured[place] += loss() / (2 * delta)
    gap = abs(measured - gradient).max()
    print(f"the slopes reach {abs(gradient).max():.2f}, and differ by at most {gap:.3f}")
    assert gap < 0.02 and abs(gradient).max() > 1


def exercise_2():
    """Random centres already beat the softmax alone by far. Moving them mends most of the rest."""
    frozen = radial_model()
    before = frozen.layers[0].c.get_value()
    frozen.layers[0].params = []
    dlt.train(frozen.objective(), train, learning_rate=0.3, epochs=300, progress=False)
    none, fixed, learnt = (dlt.evaluate(model, valid) for model in (linear, frozen, radial))
    print(f"error: no centres {none:.0%}, fixed centres {fixed:.0%}, learnt centres {learnt:.0%}")
    assert np.array_equal(frozen.layers[0].c.get_value(), before)
    assert 2 * learnt < fixed < none / 2


def exercise_3():
    """v = 0.9 v − ηg gives v = −10 ηg, so plain descent about keeps up at ten times the rate.

    Momentum gains more where such a rate would make plain descent swing across a narrow valley.
    """

    def final_cost(rule, rate):
        settings = {"optimizer": rule, "learning_rate": rate, "epochs": 100, "progress": False}
        return dlt.train(radial_model().objective(), train, **settings).records[-1].cost

    fast, slow = final_cost(momentum, 0.05), final_cost("sgd", 0.05)
    tenfold = final_cost("sgd", 0.5)
    print(f"NLL: momentum {fast:.2f}; plain descent {slow:.2f} at 0.05, and {tenfold:.2f} at 0.5")
    assert abs(tenfold - fast) < 0.15 * (slow - fast)


def exercise_4():
    """The codes spread far out, where the noise of sampling harms them least.

    Standard Gaussian noise then reaches only a small part of the region that the digits fill.
    """
    free = VariationalAutoencoder(n_code=2)
    dlt.train(free.objective(beta=0), mnist.train, optimizer="adam", epochs=2, progress=False)
    held, loose = (np.sqrt(np.mean(model.predict(images) ** 2)) for model in (vae, free))
    print(f"the typical size of a code: {held:.1f} with the KL term, {loose:.1f} without")
    assert held < 2 and loose > 3 * held


def exercise_5():
    """The cost is much lower. Ten numbers pay more KL, but rebuild the image far better."""
    longer = VariationalAutoencoder(n_code=10)
    dlt.train(longer.objective(), mnist.train, optimizer="adam", epochs=6, progress=False)
    two, ten = (dlt.evaluate(model.objective(), mnist.valid) for model in (vae, longer))
    print(f"validation cost: {two:.0f} with two numbers, {ten:.0f} with ten")
    assert ten < two - 20
