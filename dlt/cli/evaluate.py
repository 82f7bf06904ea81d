"""`dlt evaluate`: a saved model's error on every row of the test data."""

import argparse

from dlt.chapters import CHAPTERS
from dlt.cli.output import percent, quantities
from dlt.cli.train import add_data_arguments, data_options, load_builtin
from dlt.data import media


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved model, or its run's folder")
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from dlt.cli.classes import describe_classes, score_classes, tested
    from dlt.engine.device import describe_device
    from dlt.model import ClassificationModel, RegressionModel
    from dlt.storage import load
    from dlt.storage.archive import to_json
    from dlt.training.scoring import evaluate, examine

    model = load(args.model)
    classifies, regresses = (isinstance(model, c) for c in (ClassificationModel, RegressionModel))
    medium = model.schema.medium if model.schema else "rows"
    recipe = next(recipe for recipe in CHAPTERS.values() if recipe.medium == medium)
    path = args.data if args.data is not None or not recipe.download else recipe.download.path()
    if path is None:
        test = load_builtin(args, recipe, None).test
    else:
        options = data_options(args) | {"regression": regresses or None}
        test = media.load_test(medium, path, model.schema, **options)
    metrics, *answers = examine(model, test)
    score = metrics["error"] if classifies else evaluate(model, test)
    result: dict = {"device": describe_device(), "data": test.name, "rows": len(test)}
    result["test_error"] = score if classifies else None
    result["test_cost"] = None if classifies or regresses else score
    result["metrics"] = {"test": metrics}
    if classifies:
        result |= score_classes(model.classes.tolist(), *answers)
    if args.json:
        print(to_json(result))
    elif classifies:
        print(f"test error {percent(score, tested(result, medium))} of {test.name}")
        if metric := recipe.settings.get("metric"):
            print(f"test {metric} {metrics[metric]:.6g}")
        if args.data is not None:
            print(*describe_classes(result, medium, suggest_weights=False), sep="\n")
    elif regresses:
        print(f"test {quantities(metrics)} on {len(test):,} rows of {test.name}")
    else:
        print(f"test cost {score:.6g} on {len(test):,} rows of {test.name}")
