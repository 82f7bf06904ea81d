"""The pictures that a finished run leaves in its folder."""

from dlt import plots
from dlt.cli.folder import RunFolder
from dlt.data.split import Split
from dlt.models.classifier import SoftmaxClassifier
from dlt.models.rbm import RBM
from dlt.storage import load
from dlt.storage.archive import replacing
from dlt.training.history import History, Record


def draw_pictures(folder: RunFolder, test: Split) -> None:
    """Draw, from the saved model, whichever of its pictures are not there yet."""
    assert folder.result, "only a finished run has pictures"
    model = load(folder.path)
    records = [Record(**fields) for fields in folder.result["history"]]
    history = History(records, early_stopping=folder.result["settings"].get("patience") is not None)
    pictures: dict[str, tuple] = {
        "learning-curve": (plots.learning_curve, history),
        "filters": (plots.filters, model),
    }
    if isinstance(model, SoftmaxClassifier):
        pictures["confusion"] = plots.confusion, model, test
        pictures["mistakes"] = plots.mistakes, model, test
    else:
        pictures["reconstructions"] = plots.reconstructions, model, test
    if isinstance(model, RBM):
        pictures["samples"] = plots.samples, model, test
    for name, drawing in pictures.items():
        if not (path := folder.path / f"{name}.png").exists():
            with replacing(path) as file:
                plots.save(file, *drawing)
