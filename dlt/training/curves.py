"""Draws learning curves."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dlt.figures import axes
from dlt.training.record import Record


def draw_validation(
    records: list[Record], best: Record, show: str, name: str, ax: Axes | None
) -> Axes:
    """The fields valid_`show` and train_`show` in the stage of `best`, which is marked."""
    ax, records = axes(ax), [record for record in records if record.stage == best.stage]
    epochs = _draw(ax, records, f"valid_{show}", "validation")
    kept = getattr(best, f"valid_{show}")
    ax.plot(epochs[records.index(best)], kept, "o", label=f"kept: {kept:.4g} in epoch {best.epoch}")
    if getattr(best, f"train_{show}") is not None:
        _draw(ax, records, f"train_{show}", "training")
    return _labelled(ax, name)


def draw_costs(records: list[Record], ax: Axes | None) -> Axes:
    """The cost in each stage."""
    ax = axes(ax)
    for stage in dict.fromkeys(record.stage for record in records):
        _draw(ax, [record for record in records if record.stage == stage], "cost", stage)
    return _labelled(ax, "training cost")


def _draw(ax: Axes, records: list[Record], field: str, label: str) -> list[float]:
    # A record ends an epoch, unless little patience made validation come sooner.
    per_epoch = max(record.iteration / record.epoch for record in records)
    epochs = [record.iteration / per_epoch for record in records]
    values = [getattr(record, field) for record in records]
    ax.plot(epochs, values, marker="." if len(records) < 30 else "", label=label)
    return epochs


def _labelled(ax: Axes, name: str) -> Axes:
    ax.set(xlabel="epoch", ylabel=name)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.legend()
    return ax
