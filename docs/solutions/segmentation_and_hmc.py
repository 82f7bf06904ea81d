"""Solutions that continue segmentation-and-hmc.ipynb, and use its names. See ../course.md."""


def exercise_1():
    """Over three quarters of the pixels are right, but two of the three classes score 0."""
    true = valid.arrays[1]
    guess = np.zeros_like(true)
    right = np.mean(guess == true)
    jaccard = np.mean(
        [np.sum((true == k) & (guess == k)) / np.sum((true == k) | (guess == k)) for k in range(3)]
    )
    print(f"{right:.0%} of the pixels are right, and the Jaccard index is {jaccard:.2f}")
    assert right > 0.75 and np.isclose(jaccard, right / 3)


def exercise_2():
    """`local` sees 1 pixel each way. `unet` sees about 20, which is more than a whole shape.

    Both have only filters, which slide over any size, and no weight that belongs to one place.
    """
    picture = shapes(1, 2, side=96).arrays[0][0, 0]
    changed = picture.copy()
    changed[48, 48] += 10

    def reach(model):
        differs = (model.predict_proba(picture) != model.predict_proba(changed)).any(axis=2)
        return abs(np.argwhere(differs) - 48).max()

    print(f"local sees {reach(local)} pixel(s) away, and unet {reach(unet)}")
    assert reach(local) == 1 and 16 < reach(unet) <= 23


def exercise_3():
    """Halving ε quarters the error. Above 0.1 the path blows up.

    Across the valley the puck swings at ω = 1 / 0.05, and the leapfrog is stable only if εω < 2.
    """

    def largest_error(epsilon):
        xs, vs = slide([[1, 0]], [[1.5, 1.5]], epsilon, round(2 / epsilon))
        H = energy(xs[:, 0]) + np.sum(vs[:, 0] ** 2, axis=1) / 2
        return abs(H - 1.5**2).max()

    errors = np.array([largest_error(epsilon) for epsilon in (0.02, 0.01, 0.005)])
    print(errors.round(4), f"and at 0.11: {largest_error(0.11):.3g}")
    assert np.allclose(errors[:-1] / errors[1:], 4, rtol=0.1)
    assert largest_error(0.09) < 20 and largest_error(0.11) > 1000


def exercise_4():
    """HMC still goes further. Random steps partly undo each other, so n go only √n times as far.

    The puck keeps its direction, so its n steps go n times as far.
    """
    places = metropolis(20 * 1000)

    def squared_jump(chain):
        return np.mean(np.sum(np.diff(chain, axis=0) ** 2, axis=2))

    one, twenty, by_hmc = map(squared_jump, (places, places[::20], sampler.sample(1000)))
    print(f"squared distance: {one:.4f} in a step, {twenty:.3f} in 20, and {by_hmc:.2f} by HMC")
    assert 10 < twenty / one < 25
    assert by_hmc > 4 * twenty


def exercise_5():
    """Half, by symmetry. At a = 1 it is so, but at a = 30 no chain ever leaves its valley.

    To cross the ridge, v²/2 must exceed a, which a standard Gaussian almost never does.
    """

    def negative_share(a):
        sampler = dlt.HMC(lambda x: a * T.sum((x**2 - 1) ** 2, axis=1), np.ones((10, 1)))
        return np.mean(sampler.sample(2000) < 0)

    low, high = negative_share(1), negative_share(30)
    print(f"negative samples: {low:.0%} at a = 1, and {high:.0%} at a = 30")
    assert abs(low - 0.5) < 0.06 and high == 0
