"""The pictures that a finished run leaves in its folder."""

from typing import Any

from dlt import plots
from dlt.cli.folder import RunFolder
from dlt.experiment import Experiment
from dlt.storage import load
from dlt.storage.archive import replacing
from dlt.training.history import History, Record


def draw_pictures(experiment: Experiment, result: dict[str, Any], folder: RunFolder) -> None:
    """Draw, from the saved model, whichever of the chapter's pictures are not there yet."""
    model, test = load(folder.path), experiment.data.test
    records = [Record(**fields) for fields in result["history"]]
    history = History(records, early_stopping=experiment.settings.get("patience") is not None)
    pictures: dict[str, tuple] = {
        "learning-curve": (plots.learning_curve, history),
        "filters": (plots.filters, model),
    }
    if experiment.classifies:
        pictures["confusion"] = plots.confusion, model, test
        pictures["mistakes"] = plots.mistakes, model, test
    else:
        pictures["reconstructions"] = plots.reconstructions, model, test
    if experiment.chapter == "rbm":
        pictures["samples"] = plots.samples, model, test
    for name, drawing in pictures.items():
        if not (path := folder.path / f"{name}.png").exists():
            with replacing(path) as file:
                plots.save(file, *drawing)
