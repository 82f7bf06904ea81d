"""What each column of a table means, and how gaps and categories become numbers.

A table is first read as raw rows, with one number for each column that is a feature: NaN for a
gap, a date in days, a text's place among its column's categories, or -1 for any other text.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlt.data.splitting import Rows

DATE_ORDERS = ("ymd", "dmy", "mdy")
FEATURES = ("number", "text", *DATE_ORDERS)
KINDS = (*FEATURES, "label", "ignored")


@dataclass(frozen=True)
class Column:
    """One of `KINDS`. A number or date has a `fill` for its gaps, and a text has `categories`."""

    kind: str = "number"
    fill: float | None = None
    categories: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        """How many of a model's inputs it becomes."""
        return len(self.categories) if self.kind == "text" else int(self.kind in FEATURES)


def fit_columns(
    layout: Sequence[Column], x: np.ndarray, rows: Rows, others: Sequence[np.ndarray]
) -> tuple[Column, ...]:
    """`layout` with the medians and the categories of `x[rows]` alone.

    The raw rows in `x` and `others` are renumbered to match.
    """
    fitted = list(layout)
    features = [i for i, column in enumerate(layout) if column.kind in FEATURES]
    for place, i in enumerate(features):
        values, categories = x[rows, place], layout[i].categories
        if layout[i].kind == "text":
            seen = np.flatnonzero(np.bincount(values.astype(int)))
            renumber = np.full(len(categories) + 1, -1)  # the last entry is that of -1
            renumber[seen] = np.arange(len(seen))
            for part in (x, *others):
                part[:, place] = renumber[part[:, place].astype(int)]
            fitted[i] = replace(layout[i], categories=tuple(categories[k] for k in seen))
        else:
            known = values[~np.isnan(values)]
            fill = np.median(known, overwrite_input=True) if len(known) else 0
            fitted[i] = replace(layout[i], fill=float(fill))
    return tuple(fitted)


def one_hot(rows: np.ndarray, features: Sequence[Column], dtype: str) -> np.ndarray:
    """`rows` with each text column spread over its categories. An unknown one is all zeros."""
    starts = np.cumsum([0, *(column.width for column in features)])
    spread = np.zeros((len(rows), starts[-1]), dtype)
    for place, column in enumerate(features):
        if column.kind == "text":
            (known,) = np.nonzero(rows[:, place] >= 0)
            spread[known, starts[place] + rows[known, place].astype(int)] = 1
        else:
            spread[:, starts[place]] = rows[:, place]
    return spread


def describe_columns(layout: tuple[Column, ...], names: tuple | None, x: np.ndarray) -> list[str]:
    """A note on each column of the raw rows `x` that is encoded or has gaps."""
    notes = []
    features = [(i, column) for i, column in enumerate(layout) if column.kind in FEATURES]
    for place, (i, column) in enumerate(features):
        said = []
        if column.kind == "text":
            shown = [category or "(missing)" for category in column.categories]
            more = ", ..." if len(shown) > 4 else ""
            said.append(
                f"an input for each of {len(shown)} categories: {', '.join(shown[:4])}{more}"
            )
        elif column.kind != "number":
            said.append(f"dates ({'-'.join(column.kind)}), counted in days")
        if gaps := np.count_nonzero(np.isnan(x[:, place])):
            said.append(f"{gaps:,} missing, filled with the training median {column.fill:g}")
        if said:
            notes.append(f"column {repr(names[place]) if names else i + 1}: {'; '.join(said)}")
    return notes if len(notes) <= 25 else [*notes[:20], f"and {len(notes) - 20} more such columns"]
