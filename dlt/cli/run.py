"""Carries out `dlt train`: trains, saves, and reports, whatever ends the run."""

from typing import Any

from dlt.cli.classes import describe_classes, score_classes, tested
from dlt.cli.folder import RunFolder
from dlt.cli.output import percent, quantities, say
from dlt.cli.signals import StopSignals
from dlt.data.mnist import MNIST_SCHEMA
from dlt.data.split import Split
from dlt.engine.device import describe_device
from dlt.errors import DivergenceError
from dlt.experiment import Experiment
from dlt.storage.archive import to_json
from dlt.storage.checkpoints import Checkpoint
from dlt.storage.models import MODEL
from dlt.training.history import History
from dlt.training.minibatches import usable_rows
from dlt.training.scoring import evaluate, examine, measure

import theano


def train_and_report(experiment: Experiment, folder: RunFolder, as_json: bool) -> int:
    """Run or resume `experiment` in its `folder`, and return the exit status."""
    say(experiment.data.describe())
    for note in experiment.notes:
        say(note)
    say(f"{experiment.model} on {describe_device()}, in {folder.path}")
    if folder.result:
        say("this run has already finished")
    # Theano notes the line of source behind each variable, which is slow and no help here.
    with StopSignals() as signals, theano.change_flags({"traceback.limit": 0}):
        result = folder.result or _train(experiment, folder, signals)
    print(to_json(result) if as_json else _summary(result, experiment), flush=True)
    if result["interrupted"]:
        say("interrupted; the best model so far is saved. Add --resume to carry on.")
    return signals.exit_status if result["interrupted"] or signals.received else 0


def _train(experiment: Experiment, folder: RunFolder, signals: StopSignals) -> dict[str, Any]:
    if folder.checkpoint:
        stage = experiment.stages[folder.checkpoint.stage].name
        say(f"resuming {stage} after {folder.checkpoint.history.epochs_run} epochs")

    def checkpoint(latest: Checkpoint) -> None:
        folder.offer(latest)
        signals.interrupt_if_received()

    try:
        with signals.interrupting():
            history = experiment.run(resume=folder.checkpoint, checkpoint=checkpoint)
    except DivergenceError as error:
        if error.history:
            folder.save_model(experiment.model, error.history)
            say(f"the best model before that, and the history, are saved in {folder.path}")
        folder.abandon()
        raise
    folder.save(experiment.model, history)
    result = _result(experiment, history) | {"out": str(folder.path)}
    if not history.interrupted:
        folder.finish(result)
    return result


def _result(experiment: Experiment, history: History) -> dict[str, Any]:
    model, test = experiment.model, experiment.data.test
    test_error = whole_batches = None
    by_class = {"baseline_error": None, "classes": None}
    metrics: dict[str, dict[str, float]] = {"valid": {}, "test": {}}
    scored = history.best or not (experiment.stages[-1].valid or history.interrupted)
    objective = model.objective() if scored else None  # slow to build, so built once
    if objective:
        metrics["valid"] = measure(objective, experiment.data.valid)
        metrics["test"], *answers = examine(objective, test)
    if objective and experiment.classifies:
        test_error = metrics["test"]["error"]
        by_class = score_classes(model.classes.tolist(), *answers)
        if _counted_rows(experiment, test) < len(test):
            whole_batches = evaluate(objective, test, experiment.settings["batch_size"])
    by_error = history.metric == "error"
    return {
        "device": describe_device(),
        "epochs_run": history.epochs_run,
        "best_epoch": history.best_epoch,
        "valid_error": history.valid_error if by_error else metrics["valid"].get("error"),
        "test_error": test_error,
        "test_error_whole_batches": whole_batches,
        "metric": history.metric if history.best else None,
        "metrics": metrics,
        **by_class,
        "interrupted": history.interrupted,
        "settings": experiment.settings,
        "history": [vars(record) for record in history],
    }


def _counted_rows(experiment: Experiment, split: Split) -> int:
    return usable_rows(split, experiment.settings["batch_size"], experiment.settings["drop_last"])


def _summary(result: dict[str, Any], experiment: Experiment) -> str:
    data, records = experiment.data, result["history"]
    seconds = sum(record["seconds"] for record in records)
    lines = [f"stopped in epoch {result['epochs_run']}, after {seconds:.2f} s of training"]
    kept = "last" if experiment.settings.get("patience") is None else "best"
    if result["best_epoch"] and (metric := result.get("metric", "error")) != "error":
        valid, test = (result["metrics"][split][metric] for split in ("valid", "test"))
        lines.append(f"validation {metric} {valid:.6g}, {kept} in epoch {result['best_epoch']}")
        if experiment.classifies:
            counted = tested(result, data.schema.medium)
            lines.append(f"test {metric} {test:.6g} on {counted}")
            lines.append(f"test error {percent(result['test_error'], counted)}")
        else:
            lines.append(f"test {quantities(result['metrics']['test'])} on {len(data.test):,} rows")
    elif result["best_epoch"]:
        valid = percent(result["valid_error"], _counted_rows(experiment, data.valid))
        lines.append(f"validation error {valid}, {kept} in epoch {result['best_epoch']}")
        lines.append(f"test error {percent(result['test_error'], len(data.test))}")
        if (error := result["test_error_whole_batches"]) is not None:
            whole = percent(error, _counted_rows(experiment, data.test))
            lines.append(f"test error {whole}, the whole minibatches that the tutorial counts")
    elif records:
        epochs = experiment.settings["epochs"]
        if experiment.settings.get("cooling_epochs") and len(records) > epochs:
            hot = records[epochs - 1]
            lines.append(f"cost {hot['cost']:.6g} in epoch {hot['epoch']}, before the cooling")
        lines.append(f"last cost {records[-1]['cost']:.6g}")
        if "log_likelihood" in (test := result.get("metrics", {}).get("test", {})):
            lines.append(f"test log-likelihood {test['log_likelihood']:.6g} a frame")
    if result.get("classes") and data.schema is not MNIST_SCHEMA:  # whose classes are even
        unweighted = experiment.settings["class_weight"] is None
        lines += describe_classes(result, data.schema.medium, unweighted)
    return "\n".join([*lines, f"saved {result['out']}/{MODEL}"])
