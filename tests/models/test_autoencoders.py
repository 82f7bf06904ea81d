import by_hand
import numpy as np
import pytest
from observed import assert_all_close, cost_and_gradients, train, value_of

import dlt

X = by_hand.blobs(9)[0].astype("float64")
TIED = [dlt.DenoisingAutoencoder, dlt.ContractiveAutoencoder, dlt.RBM]


def jacobian_norm(theta, x, h=1e-4):
    """The mean of ‖∂h/∂x‖², with the Jacobian itself taken by finite differences."""
    steps = h * np.eye(x.shape[1])
    columns = [by_hand.encode(theta, x + dx) - by_hand.encode(theta, x - dx) for dx in steps]
    return np.sum((np.array(columns) / (2 * h)) ** 2) / len(x)


@pytest.mark.parametrize("kind", TIED)
def test_it_encodes_and_reconstructs_any_number_of_rows(kind):
    model, (x, _) = kind(6, 4), by_hand.blobs(503)
    theta = by_hand.randomise(model.params)
    for rows in (x, x[:0], x[:1]):
        h = by_hand.encode(theta, rows)
        assert_all_close(
            [model.encode(rows), model.reconstruct(rows)], [h, by_hand.decode(theta, h)]
        )


def test_the_contractive_penalty_is_the_norm_of_the_jacobian():
    model = dlt.ContractiveAutoencoder(6, 4)
    theta = by_hand.randomise(model.params)
    assert value_of(model.jacobian_norm, X) == pytest.approx(jacobian_norm(theta, X), rel=1e-5)


def test_the_contractive_gradient_agrees_with_finite_differences():
    model = dlt.ContractiveAutoencoder(6, 4)
    theta = by_hand.randomise(model.params)

    def cost(theta):
        return by_hand.reconstruction_cost(theta, X) + 2 * jacobian_norm(theta, X)

    found, gradients = cost_and_gradients(model.objective(contraction=2), X)
    assert found == pytest.approx(cost(theta), rel=1e-5)
    assert_all_close(gradients, by_hand.finite_differences(cost, theta, h=1e-4))


@pytest.mark.parametrize("corruption", [0, 0.3])
def test_the_denoising_gradient_agrees_with_finite_differences(corruption):
    model = dlt.DenoisingAutoencoder(6, 4)
    theta = by_hand.randomise(model.params)
    # Each graph starts the model's random stream afresh, so this is the first step's damage.
    shown = value_of(lambda x: model.corrupt(x, corruption), X)

    def cost(theta):
        return by_hand.reconstruction_cost(theta, X, shown)

    found, gradients = cost_and_gradients(model.objective(corruption), X)
    assert found == pytest.approx(cost(theta), rel=1e-5)
    assert_all_close(gradients, by_hand.finite_differences(cost, theta))


def test_corruption_zeroes_its_share_and_does_not_rescale():
    model = dlt.DenoisingAutoencoder(6, 4)
    shown = value_of(lambda x: model.corrupt(x, 0.3), np.full((5000, 6), 0.5))
    assert set(np.unique(shown)) == {0, 0.5}
    assert np.mean(shown == 0) == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("kind", TIED)
def test_one_seed_gives_one_result(kind):
    def result(seed):
        model = kind(6, 4, seed)
        train(model.objective(), X, batch_size=4, epochs=3)
        return model.W.get_value()

    np.testing.assert_array_equal(result(1), result(1))
    assert not np.allclose(result(1), result(2))


@pytest.mark.parametrize("kind", TIED)
def test_binary_units_refuse_other_ranges_and_say_how_to_rescale(kind):
    model = kind(6, 4)
    with pytest.raises(dlt.DltError, match=r"\[0, 1\].*rescale"):
        train(model.objective(), 255 * X)
    with pytest.raises(dlt.DltError, match=r"\[0, 1\].*rescale"):
        model.encode(X - 1)
