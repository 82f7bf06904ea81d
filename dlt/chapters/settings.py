"""How a chapter's published settings give way to other optimizers, to tables and to small data."""

import math
from numbers import Real
from typing import Any

from dlt.chapters.chapter import CHAPTERS, Chapter, Settings, option
from dlt.errors import DltError, one_of, real_number, whole_number
from dlt.training.schedules import DEFAULT_RATES

PLENTY_OF_ROWS = 40_000  # from here up, the published settings stand
STEPS_AN_EPOCH = 80  # about the fewest that any published experiment takes
SMALLEST_BATCH = 10
FEW_ROWS = 1000  # data with fewer training rows has too few validation rows to stop by
ADAMS_LIMIT = 0.01  # a greater learning rate is meant for SGD
# Whoever gives one of these has taken over from the settings for few rows.
TUNING = {"optimizer", "learning_rate", "batch_size", "patience"}
TUNING |= {"schedule", "plateau", "metric", "clip", "shift"}
OWN_SCHEDULE = {"epochs", "schedule"}  # whoever gives one gets no further epochs unasked


def check_names(chapter: str, given: Settings) -> None:
    """Raise unless `chapter` exists and has each of the `given` settings."""
    recipe = CHAPTERS[one_of("the chapter", chapter, CHAPTERS)]
    for name in given.keys() - recipe.settings.keys():
        users = [other for other in CHAPTERS if name in CHAPTERS[other].settings]
        hint = f"it is for {', '.join(users)}" if users else "no chapter has such a setting"
        raise DltError(f"{option(name)} does not apply to {chapter}; {hint}")


def choose_settings(
    chapter: str,
    given: Settings,
    n_rows: int,
    n_classes: int,
    table: bool = False,
    for_own_data: Settings | None = None,
) -> tuple[Settings, list[str]]:
    """The settings for `n_rows` training rows, and a note on each departure from the recipe.

    Whatever is `given` stands, and after that whatever the chapter wants `for_own_data`.
    """
    check_names(chapter, given)
    recipe = CHAPTERS[chapter]
    settings, notes = recipe.settings | given, []
    if changes := _departures(for_own_data or {}, settings, given):
        settings |= changes
        notes.append(_note("for your own data", changes))
    if "cooling_epochs" in settings.keys() - given.keys() and given.keys() & OWN_SCHEDULE:
        settings["cooling_epochs"] = None
        notes.append(_note("for your own schedule", {"cooling_epochs": None}))
    if given.get("class_weight") == "balanced" and "metric" not in given:
        # Stopping by the plain error would keep the epoch that finds least of a rare class.
        settings["metric"] = "balanced_error"
        notes.append(_note("for balanced classes", {"metric": "balanced_error"}))
    if table and recipe.for_tables:
        wanted = _for_table(recipe, given, n_rows)
        if changes := _departures(wanted, settings, given):
            settings |= changes
            notes.append(_note("for a table", changes))
        if settings["optimizer"] == "adam":
            return settings, notes
    if given.get("regression") and recipe.for_few_rows and not given.keys() & TUNING:
        # No one rate suits every least-squares problem, so go straight to the minimum.
        changes = {n: v for n, v in recipe.for_few_rows.items() if n not in given}
        changes["patience"] = None
        return settings | changes, [*notes, _note("for least squares", changes)]
    if recipe.patience_epochs and "patience" not in given:
        batches = math.ceil(n_rows / whole_number("the batch size", settings["batch_size"]))
        settings["patience"] = recipe.patience_epochs * batches
    stack_corrupts = {"pretrain_epochs", "corruption"} <= settings.keys()
    if stack_corrupts and "hidden" in given and "corruption" not in given:
        settings["corruption"] = None  # the model extends the published levels to any depth

    for_small_data = _for_small_data(recipe, settings, given, n_rows, n_classes)
    usual = (recipe.settings | (for_own_data or {}))["optimizer"]
    for reason, wanted in [
        (f"for {settings['optimizer']}", _for_optimizer(settings, usual)),
        (f"for only {n_rows:,} training rows", for_small_data),
    ]:
        if changes := _departures(wanted, settings, given):
            settings |= changes
            notes.append(_note(reason, changes))
    unused = [option(name) for name in ("learning_rate", "shuffle") if given.get(name)]
    if settings["optimizer"] == "cg" and unused:
        notes.append(f"cg searches along the whole gradient, so it ignores {' and '.join(unused)}")
    return settings, notes


def table_optimizer(rate: Any) -> str:
    """Adam, unless the user's learning `rate` is one that only SGD can bear."""
    return "sgd" if isinstance(rate, Real) and float(rate) > ADAMS_LIMIT else "adam"


def _for_table(recipe: Chapter, given: Settings, n_rows: int) -> Settings:
    """The chapter's network for tables, and under Adam, how to train it on so many rows."""
    optimizer = given.get("optimizer", table_optimizer(given.get("learning_rate")))
    wanted = recipe.for_tables | {"optimizer": optimizer}
    if optimizer != "adam":
        return wanted
    batch_size = min(128 if n_rows < PLENTY_OF_ROWS else 256, max(16, n_rows // 20))
    wanted |= {"batch_size": batch_size, "learning_rate": 0.003, "patience": 2000}
    wanted["epochs"] = max(100, 10_000 * batch_size // n_rows)  # or small gains go on for minutes
    # A quantity's validation error is smooth enough to stop by, however few the rows.
    if n_rows < FEW_ROWS and not given.keys() & TUNING and not given.get("regression"):
        wanted |= {"learning_rate": 0.001, "patience": None, "l2": float(f"{1 / n_rows:.3g}")}
        wanted["epochs"] = 1000 * batch_size // n_rows
    return wanted


def _for_optimizer(settings: Settings, usual: str) -> Settings:
    """What suits the chosen optimizer, where the chapter's settings are for its `usual` one."""
    optimizer, rate = settings["optimizer"], settings["learning_rate"]
    if optimizer == usual or optimizer not in DEFAULT_RATES:
        return {}
    if optimizer == "cg":
        return {"epochs": 50}
    if (optimizer, usual) == ("momentum", "sgd") and not callable(rate):
        rate = real_number("the learning rate", rate, positive=True)
        return {"learning_rate": round(rate / 10, 6)}  # its velocity grows to ten gradients
    return {"learning_rate": DEFAULT_RATES[optimizer]}


def _for_small_data(
    recipe: Chapter, settings: Settings, given: Settings, n_rows: int, n_classes: int
) -> Settings:
    if n_rows >= PLENTY_OF_ROWS or recipe.medium != "rows":
        return {}
    published = recipe.settings
    changes: Settings = {}
    tuned = given.keys() & TUNING
    if recipe.patience_epochs:  # a few short epochs are too soon to give up
        changes["patience"] = max(
            settings["patience"] or 0, CHAPTERS["logreg"].settings["patience"]
        )
    elif "patience" in published and n_rows < FEW_ROWS and not tuned:
        # A unit Gaussian prior on the weights takes early stopping's place against overfitting.
        # With two classes the softmax halves each weight between them, so the penalty doubles.
        l2 = (2 if n_classes == 2 else 1) / (2 * n_rows)
        changes |= {"patience": None, "l2": float(f"{l2:.3g}")}
        if recipe.for_few_rows:
            return changes | recipe.for_few_rows
    if settings["optimizer"] != "cg":
        fitting = max(SMALLEST_BATCH, n_rows // STEPS_AN_EPOCH)
        changes["batch_size"] = min(published["batch_size"], fitting)
    return changes


def _departures(wanted: Settings, settings: Settings, given: Settings) -> Settings:
    return {n: v for n, v in wanted.items() if n not in given and v != settings[n]}


def _note(reason: str, changes: Settings) -> str:
    return f"{reason}: {', '.join(_spell(*change) for change in changes.items())}"


def _spell(name: str, value: Any) -> str:
    if value is None or value is True:
        off = "no early stopping" if name == "patience" else f"no {option(name)}"
        return option(name) if value else off
    if value is False:
        return option(f"no_{name}")
    return " ".join(map(str, [option(name), *(value if isinstance(value, list) else [value])]))
