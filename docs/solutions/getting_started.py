"""Solutions that continue getting-started.ipynb, and use its names. See ../course.md."""


def exercise_1():
    """With scores s = xW + b, −log P(y) = −s_y + log Σⱼ exp(sⱼ).

    Its derivative by sₖ is −1[y = k] + P(k), and ∂sₖ/∂bₖ = 1.
    """
    W.set_value(weights["L2 = 0.03"])
    exps = np.exp(images[:100] @ W.get_value() + b.get_value())
    p = exps / exps.sum(axis=1, keepdims=True)
    by_numpy = np.mean(p - np.eye(10)[labels[:100]], axis=0)
    by_theano = g_b.eval({x: images[:100], y: labels[:100]})
    print(by_numpy.round(4), by_theano.round(4), sep="\n")
    assert np.allclose(by_numpy, by_theano, atol=1e-5)


def exercise_2():
    """At 0.003 the steps are too short to arrive. At 10 each one jumps far past the minimum."""
    loss = {}
    for eta in [0.003, 0.3, 10]:
        forget()
        dlt.train(objective, some, learning_rate=eta, batch_size=50, epochs=3, progress=False)
        loss[eta] = losses(0, 5000)[1]
        print(f"rate {eta}: NLL {loss[eta]:.2f}")
    assert 2 * loss[0.3] < min(loss[0.003], loss[10])


def exercise_3():
    """0.03 is best. Too little over-fits: the training error is far below validation's.

    Too much under-fits: the weights stay near zero, and both errors are high.
    """
    little, right, much = (fit(penalised(l2=l2), few).records[-1] for l2 in [0.0001, 0.03, 3])
    for last in (little, right, much):
        print(f"training error {last.train_error:.0%}, validation error {last.valid_error:.0%}")
    assert right.valid_error + 0.1 < min(little.valid_error, much.valid_error)
    assert little.train_error < 0.2 < right.train_error < much.train_error


def exercise_4():
    """More data. The same weights cannot learn five times as many wrong labels by heart.

    The wrong labels point in all directions and largely cancel, while the true ones agree.
    """
    small, large = histories["No remedy"].valid_error, fit(objective, spoilt(5000)).valid_error
    print(f"validation error: {small:.0%} from 1,000 rows, {large:.0%} from 5,000")
    assert large < 0.8 * small
