"""The type of rows that have been through a schema already, and must not go through it again."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from dlt.data.schema import Schema


class Prepared(np.ndarray):
    """Rows as a model takes them. Slices and copies keep the type; arithmetic drops it."""

    schema: "Schema | None"

    def __array_finalize__(self, source: Any) -> None:
        self.schema = getattr(source, "schema", None)

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, /, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            options["out"] = tuple(map(_plain, options["out"]))
        return getattr(ufunc, method)(*map(_plain, inputs), **options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        if function in (np.concatenate, np.vstack, np.stack, np.copy):
            parts = args[:1] if function is np.copy else args[0]
            if all(isinstance(part, Prepared) and part.schema is self.schema for part in parts):
                return mark(result, self.schema)
            return _plain(result)
        return _plain(result) if function is np.dot else result

    def dot(self, other: Any, out: Any = None) -> Any:
        return np.dot(self, other, out)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _plain(self).__reduce_ex__(protocol)  # so that a data pickle names only NumPy


def mark(rows: np.ndarray, schema: "Schema | None") -> Prepared:
    """A view of `rows` that says which `schema` prepared them."""
    marked = rows.view(Prepared)
    marked.schema = schema
    return marked


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, Prepared) else value
