"""Arrays whose names tell their roles: x_train in an archive, or a file called test-labels."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from dlt.data.formats.source import SPLIT_NAMES, Pair, Source, split_named, words
from dlt.data.schema import listing
from dlt.errors import DltError

# By preference, where two names could serve.
ROLES = dict.fromkeys(["x", "images", "imgs", "features", "data"], "x")
ROLES |= dict.fromkeys(["y", "labels", "label", "targets", "target"], "y")


def by_name(names: Iterable[str], read: Callable[[str], np.ndarray], path: Path) -> Source:
    """The splits among the arrays of those `names`, which are files if `path` is a folder."""
    names, offers = list(names), dict[tuple[str, str], list[tuple]]()
    for name in names:
        said = [word for word in words(name) if word not in ("gz", "npy", "npz")]
        role = next((word for word in ROLES if word in said), None)
        others = [word for word in said if word != role and word not in SPLIT_NAMES]
        if role and (path.is_dir() or not others):
            rank = len(others), list(ROLES).index(role) > 1 and role not in ("y", "labels")
            key = split_named(name) or "training", ROLES[role]
            offers.setdefault(key, []).append((rank, name.replace(".", "-"), name))
    found = {}
    for (split, role), offered in offers.items():
        (rank, spelling, found[split, role]), *rivals = sorted(offered)
        for other_rank, other_spelling, other in rivals:
            if other_rank == rank and other_spelling.removesuffix("-gz") != spelling:
                name = found[split, role]
                raise DltError(f"{path} holds {name} and {other}, both {split} {role}; keep one")
    if not found or any((split, "x") not in found for split, _ in found):
        raise DltError(
            f"{path} must hold arrays named x and y, or x_train, y_train, x_test and y_test, "
            f"but holds {', '.join(names[:10])}; if the rest lie beside it, give their folder"
        )
    parts: dict[str, Pair] = {
        split: (read(name), read(found[split, "y"]) if (split, "y") in found else None)
        for (split, role), name in found.items()
        if role == "x"
    }
    unused = [name for name in names if name not in found.values()]
    return Source(parts, ["arrays" + (f", ignoring {listing(unused, 4)}" if unused else "")])
