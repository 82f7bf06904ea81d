"""Messages go to standard error, which leaves standard output to the results."""

import sys


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def percent(error: float, counted: int | str) -> str:
    """An error rate to the tutorial's six decimals, on so many rows or on what is `counted`."""
    return f"{100 * error:.6f} % on {counted if isinstance(counted, str) else f'{counted:,} rows'}"


def quantities(metrics: dict[str, float]) -> str:
    """How well a quantity is predicted."""
    return f"rmse {metrics['rmse']:.6g}, r2 {metrics['r2']:.4f}"
