"""Wraps the first `import theano` in the repairs that it needs, whoever makes that import."""

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from dlt.engine import flags
from dlt.errors import DltError

MODE = "dlt.kernels.mode"  # by name, because the engine lies beneath it


def install() -> None:
    """Arrange for Theano to start properly. This imports neither Theano nor NumPy."""
    if any(isinstance(finder, _TheanoFinder) for finder in sys.meta_path):
        return
    if "theano.configparser" in sys.modules:
        raise ImportError(
            "theano was imported before dlt, which has to prepare it. Restart Python (in a "
            "notebook, restart the kernel) and put `import dlt` above `import theano`."
        )
    sys.meta_path.insert(0, _TheanoFinder())


class _TheanoFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "theano" else None
        if spec and spec.origin:
            spec.loader = _TheanoLoader(name, spec.origin)
        return spec


class _TheanoLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        from dlt.engine import gpu, repairs, scipy_on_demand

        repairs.before_import()
        user = flags.user_flags()
        device = user.get("device", "cpu")
        added = flags.default_flags(user, {} if device == "cpu" else gpu.prepare(device))

        # Theano reads its flags once. Child processes should see only the user's.
        given = os.environ.get("THEANO_FLAGS")
        os.environ["THEANO_FLAGS"] = f"{given or ''},{flags.flags_text(added)}"
        try:
            with warnings.catch_warnings(), scipy_on_demand.stand_ins():
                warnings.simplefilter("ignore")
                super().exec_module(module)
        except ValueError as error:
            raise DltError(f"Theano refuses THEANO_FLAGS or .theanorc: {error}") from error
        finally:
            del os.environ["THEANO_FLAGS"]
            if given is not None:
                os.environ["THEANO_FLAGS"] = given

        repairs.after_import()
        if device != "cpu":
            gpu.finish(device)
        else:
            import_module(MODE).install()
