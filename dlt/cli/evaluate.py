"""`dlt evaluate`: a saved model's error on every row of the test data."""

import argparse

from dlt.cli.output import percent, quantities
from dlt.cli.train import add_data_arguments, load_builtin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved model, or its run's folder")
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from dlt.cli.classes import describe_classes, score_classes
    from dlt.data.loading import load_test_split
    from dlt.engine.device import describe_device
    from dlt.model import ClassificationModel, RegressionModel
    from dlt.storage import load
    from dlt.storage.archive import to_json
    from dlt.training.scoring import evaluate, measure

    model = load(args.model)
    classifies, regresses = (isinstance(model, c) for c in (ClassificationModel, RegressionModel))
    if args.data is None:
        test = load_builtin(args).test
    else:
        options = {"ignore": args.ignore, "regression": regresses or None}
        test = load_test_split(args.data, model.schema, args.label, args.chunk_rows, **options)
    score, metrics = evaluate(model, test), measure(model, test)
    result: dict = {"device": describe_device(), "data": test.name, "rows": len(test)}
    result["test_error"] = score if classifies else None
    result["test_cost"] = None if classifies or regresses else score
    result["metrics"] = {"test": metrics}
    if classifies:
        result |= score_classes(model, test)
    if args.json:
        print(to_json(result))
    elif classifies:
        print(f"test error {percent(score, len(test))} of {test.name}")
        if args.data is not None:
            print(*describe_classes(result, suggest_weights=False), sep="\n")
    elif regresses:
        print(f"test {quantities(metrics)} on {len(test):,} rows of {test.name}")
    else:
        print(f"test cost {score:.6g} on {len(test):,} rows of {test.name}")
