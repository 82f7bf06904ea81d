"""How a classifier fares on each class. One error rate hides a rare class that it never finds."""

from typing import Any

from numpy.typing import ArrayLike

from dlt import metrics
from dlt.data.media import labelled

MOST_SHOWN = 20


def score_classes(labels: list, y_true: ArrayLike, y_pred: ArrayLike) -> dict[str, Any]:
    """The fields `classes` and `baseline_error`, which is that of always naming the commonest."""
    counts = metrics.confusion(y_true, y_pred, len(labels))
    true, said, right = counts.sum(axis=1).tolist(), counts.sum(axis=0).tolist(), counts.diagonal()
    return {
        "baseline_error": 1 - max(true) / sum(true),
        "classes": [
            {
                "class": label,
                "rows": true[k],
                "precision": int(right[k]) / said[k] if said[k] else None,
                "recall": int(right[k]) / true[k] if true[k] else None,
            }
            for k, label in enumerate(labels)
        ],
    }


def tested(result: dict[str, Any], medium: str) -> str:
    """How many labels those fields cover, such as "9,198 words"."""
    return f"{sum(entry['rows'] for entry in result['classes']):,} {labelled(medium)}"


def describe_classes(result: dict[str, Any], medium: str, suggest_weights: bool) -> list[str]:
    """Those fields as lines of text."""
    classes = [entry for entry in result["classes"] if entry["rows"] or entry["precision"] == 0]
    commonest = max(classes, key=lambda entry: entry["rows"])
    lines = [
        f"baseline: always answering {commonest['class']!r} "
        f"gets {100 * result['baseline_error']:.2f} % of the test {labelled(medium)} wrong"
    ]
    if len(classes) > MOST_SHOWN:
        lines.append(f"the {MOST_SHOWN} of {len(classes):,} classes with the lowest recall:")
        classes = sorted(classes, key=lambda entry: entry["recall"] or 0)[:MOST_SHOWN]
    width = max(len("class"), *(len(str(entry["class"])) for entry in classes))
    lines.append(f"  {'class':{width}}  {labelled(medium):>9}  precision   recall")
    for entry in classes:
        precision, recall = (
            "-" if entry[share] is None else f"{100 * entry[share]:.1f} %"
            for share in ("precision", "recall")
        )
        lines.append(
            f"  {entry['class']!s:{width}}  {entry['rows']:9,}  {precision:>9}  {recall:>7}"
        )
    rare = [entry for entry in classes if 0 < entry["rows"] < commonest["rows"] / 4]
    if suggest_weights and any(entry["recall"] < 0.7 for entry in rare):
        lines.append("a rare class is often missed; --class-weight balanced would find more of it")
    return lines
