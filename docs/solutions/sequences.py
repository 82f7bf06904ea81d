"""Solutions that continue sequences.ipynb, and use its names. See ../course.md."""

from itertools import pairwise


def exercise_1():
    """Each of the 50 later steps multiplies it by w, so it is w⁵⁰: 0.005, 1 and 117."""
    x, w = T.dvector("x"), T.dscalar("w")
    h, _ = theano.scan(lambda x_t, h: x_t + w * h, sequences=x, outputs_info=np.float64(0))
    gradient = theano.function([x, w], theano.grad(h[-1], x)[0])
    found = [float(gradient(np.ones(51), weight)) for weight in (0.9, 1, 1.1)]
    print(*(f"{slope:.3g}" for slope in found))
    assert np.allclose(found, [0.9**50, 1, 1.1**50])


def exercise_2():
    """Yes: "not" turns its verdict round. A mean is the same in any order, so the bag's is too."""
    pair = [f"the plot was dull then the music was {last}" for last in ("great", "not great")]
    verdicts, (first, second) = reader.predict(pair).tolist(), bag.predict_proba(texts)
    print(verdicts, first, second)
    assert verdicts == ["good", "bad"]
    assert np.allclose(first, second, atol=1e-5)


def exercise_3():
    """It fills the days, which their words give away. For a city it can only guess from or to.

    The share of right tags hides much of that, since every O counts as a success.
    """
    n_words = len(flights.schema.vocabulary)
    alone = dlt.ClassificationModel([Embedding(0, n_words, 16), Softmax(16, flights.n_classes)])
    dlt.train(alone.objective(), flights.train, batch_size=10, epochs=8, **adam)
    scores = dlt.measure(alone, flights.valid)
    print(f"{1 - scores['error']:.0%} of the tags are right, and F1 is {scores['f1']:.0%}")
    assert scores["f1"] + 0.1 < 1 - scores["error"]
    assert scores["f1"] + 0.2 < dlt.evaluate(tagger, flights.valid, metric="f1")

    (tags,) = alone.predict(["fares from boston to boston for friday"])
    assert tags[2] == tags[4] and tags[6] == "B-day"


def exercise_4():
    """Nearly all do, and then hardly any: the model repeats the chord of C.

    Every frame now gets the biases of u = 0, which is the state at the start of a tune.
    """

    def play():
        return chords_in(composer.sample(frames=400, steps=10))

    def share_in_order(played):
        return np.mean([after in FOLLOWERS.get(before, []) for before, after in pairwise(played)])

    remembering = share_in_order(play())
    learnt = {W: W.get_value() for W in (composer.Wuv, composer.Wuh)}
    for W, value in learnt.items():
        W.set_value(np.zeros_like(value))
    played = play()
    forgetting = share_in_order(played)
    for W, value in learnt.items():
        W.set_value(value)
    print(f"in order: {remembering:.0%} with the state, {forgetting:.0%} without")
    assert remembering > 0.85 and forgetting < 0.1
    assert played.count("C") > 300
