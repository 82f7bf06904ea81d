"""The pictures that a finished run leaves in its folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from dlt.chapters import Chapter
from dlt.data.split import Split
from dlt.metrics import METRICS
from dlt.model import RegressionModel
from dlt.storage import load
from dlt.storage.archive import replacing
from dlt.training.history import History
from dlt.training.record import Record


def missing_pictures(
    chapter: Chapter, test: Split, folder: Path, result: dict[str, Any]
) -> list[Callable[[], None]]:
    """A function to draw, from the saved model, each picture that is not in `folder` yet."""
    from dlt import plots  # Matplotlib is slow to load

    model = load(folder)
    metric = METRICS[result.get("metric") or "error"]
    history = History(
        [Record(**fields) for fields in result["history"]],
        early_stopping=result["settings"].get("patience") is not None,
        metric=metric.name,
        higher_is_better=metric.higher_is_better,
    )
    names = ("filters", "predictions") if isinstance(model, RegressionModel) else chapter.pictures
    pictures: dict[str, tuple] = {"learning-curve": (plots.learning_curve, history)}
    for name in names:
        pictures[name] = (getattr(plots, name), model, *([] if name == "filters" else [test]))

    def draw(name: str) -> None:
        with replacing(folder / f"{name}.png") as file:
            plots.save(file, *pictures[name])

    return [partial(draw, name) for name in pictures if not (folder / f"{name}.png").exists()]
