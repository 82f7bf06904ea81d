"""The kinds of data, and which functions read each. A `Schema` names its kind as `medium`."""

import inspect
from importlib import import_module
from typing import Any

from dlt.errors import DltError

# For each: its module in `dlt.data`, the reader of a data set, and the reader of a test split.
MEDIA = {
    "rows": ("loading", "load_dataset", "load_test_split"),
    "texts": ("text.loading", "load_texts", "load_test_texts"),
    "tagged": ("text.loading", "load_tagged", "load_test_texts"),
    "masks": ("masks.loading", "load_masks", "load_test_masks"),
    "music": ("music", "load_music", "load_test_music"),
}


def labelled(medium: str) -> str:
    """What the things are that have a label each."""
    return {"tagged": "words", "masks": "pixels"}.get(medium, "rows")


def load(medium: str, path: Any, seed: int = 0, **options: Any) -> Any:
    """The `Dataset` at `path`. An option that is None has not been given."""
    module, reader, _ = MEDIA[medium]
    return _call(medium, module, reader, path, seed=seed, **options)


def load_test(medium: str, path: Any, schema: Any, **options: Any) -> Any:
    """The `Split` at `path` on which to score a model that has `schema`."""
    module, _, reader = MEDIA[medium]
    return _call(medium, module, reader, path, schema, **options)


def _call(medium: str, module: str, name: str, *arguments: Any, **options: Any) -> Any:
    reader = getattr(import_module(f"dlt.data.{module}"), name)
    given = {option: value for option, value in options.items() if value is not None}
    for option in sorted(given.keys() - inspect.signature(reader).parameters.keys()):
        raise DltError(f"--{option.replace('_', '-')} does not apply to data of {medium}")
    return reader(*arguments, **given)
