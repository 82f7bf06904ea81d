"""The pictures that a finished run leaves in its folder."""

from dlt import plots
from dlt.chapters import Chapter
from dlt.cli.folder import RunFolder
from dlt.data.split import Split
from dlt.metrics import METRICS
from dlt.model import RegressionModel
from dlt.storage import load
from dlt.storage.archive import replacing
from dlt.training.history import History
from dlt.training.record import Record


def draw_pictures(chapter: Chapter, folder: RunFolder, test: Split) -> None:
    """Draw, from the saved model, whichever of its pictures are not there yet."""
    assert folder.result, "only a finished run has pictures"
    model, result = load(folder.path), folder.result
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
    for name, drawing in pictures.items():
        if not (path := folder.path / f"{name}.png").exists():
            with replacing(path) as file:
                plots.save(file, *drawing)
