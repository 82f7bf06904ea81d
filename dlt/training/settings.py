"""The checks on `train`'s settings, for those who must know before a long run begins."""

from typing import Any

from dlt.errors import DltError, one_of, random_seed, real_number, whole_number
from dlt.training.schedules import DEFAULT_RATES, Plateau
from dlt.training.updates import UPDATE_RULES


def default_rate(optimizer: Any) -> float:
    """The rate that suits `optimizer`: a name, one of dlt's rules, or else like SGD."""
    if not callable(optimizer):
        return DEFAULT_RATES[one_of("the optimizer", optimizer, DEFAULT_RATES)]
    rule = getattr(optimizer, "func", optimizer)  # inside a functools.partial
    return DEFAULT_RATES[next((name for name in UPDATE_RULES if UPDATE_RULES[name] is rule), "sgd")]


def check_settings(
    learning_rate: Any,
    batch_size: Any,
    epochs: Any,
    patience: Any,
    optimizer: Any,
    seed: Any,
    plateau: Any = None,
    clip: Any = None,
    augment: Any = None,
    callback: Any = None,
    callback_every: Any = None,
    validate_every: Any = None,
) -> None:
    """Raise unless `train` accepts these settings."""
    if not callable(learning_rate):
        real_number("the learning rate", learning_rate, positive=True)
    whole_number("the batch size", batch_size)
    whole_number("the number of epochs", epochs)
    if patience is not None:
        whole_number("the patience", patience)
    default_rate(optimizer)
    random_seed(seed)
    if not isinstance(plateau, Plateau | None):
        raise DltError(f"plateau must be a dlt.Plateau, not {plateau!r}")
    if plateau and plateau.back_to_best and patience is None:
        raise DltError("without patience no best model is kept, so a plateau cannot go back to it")
    if clip is not None:
        real_number("the norm to clip to", clip, positive=True)
    for name, function in [("augment", augment), ("callback", callback)]:
        if function is not None and not callable(function):
            raise DltError(f"{name} must be a function, not {function!r}")
    for name, steps in [("callback_every", callback_every), ("validate_every", validate_every)]:
        if steps is not None:
            whole_number(name, steps)
    if optimizer == "cg" and (plateau or clip or augment):
        raise DltError("cg searches along one whole gradient: it cannot clip, augment or decay")


def plain(**settings: Any) -> dict[str, Any]:
    """`settings` as a checkpoint can hold them."""
    return {name: "a function" if callable(value) else value for name, value in settings.items()}
