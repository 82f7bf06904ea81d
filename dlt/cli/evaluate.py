"""`dlt evaluate`: a saved model's error on every row of the test data."""

import argparse
import json

import dlt
from dlt.cli.output import percent
from dlt.cli.train import add_data_arguments, load_builtin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved model, or its run's folder")
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from dlt.engine.device import describe_device
    from dlt.model import ClassificationModel

    model = dlt.load(args.model)
    if args.data is None:
        test = load_builtin(args).test
    else:
        test = dlt.load_test_split(args.data, model.schema, args.label, args.chunk_rows)
    score, classifies = dlt.evaluate(model, test), isinstance(model, ClassificationModel)
    if args.json:
        error, cost = (score, None) if classifies else (None, score)
        result = {"device": describe_device(), "data": test.name, "rows": len(test)}
        print(json.dumps(result | {"test_error": error, "test_cost": cost}))
    elif classifies:
        print(f"test error {percent(score, len(test))} of {test.name}")
    else:
        print(f"test cost {score:.6g} on {len(test):,} rows of {test.name}")
