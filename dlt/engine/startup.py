"""Wraps the first `import theano` in the repairs that it needs, whoever makes that import."""

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from dlt.engine import flags, renamed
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
        if name.partition(".")[0] != "theano" and name != "pygpu.dtypes":
            return None
        if name in renamed.MODULES:
            raise ImportError(renamed.advice(name), name=name)
        spec = PathFinder.find_spec(name, _homes() if name == "theano" else path)
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = (_TheanoLoader if name == "theano" else _OldCodeLoader)(name, spec.origin)
        return spec


def _homes() -> list[str]:
    """Where Theano may be. Installing dlt puts it in a folder of its own, beside the package."""
    beside = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    return [*(os.path.join(folder, "dlt_theano") for folder in [beside, *sys.path]), *sys.path]


class _OldCodeLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        from dlt.engine import stand_ins

        vars(module)["__builtins__"] = stand_ins.BUILTINS
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of its escape sequences
            code = self.get_code(module.__name__)
        exec(code, vars(module))  # type: ignore[arg-type]
        renamed.explain_missing_names(module)


class _TheanoLoader(_OldCodeLoader):
    def exec_module(self, module: ModuleType) -> None:
        from dlt.engine import gpu, repairs

        repairs.before_import()
        user = flags.user_flags()
        device = user.get("device", "cpu")
        added = flags.default_flags(user, {} if device == "cpu" else gpu.prepare(device))

        # Theano reads its flags once. Child processes should see only the user's.
        given = os.environ.get("THEANO_FLAGS")
        os.environ["THEANO_FLAGS"] = f"{given or ''},{flags.flags_text(added)}"
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                super().exec_module(module)
            _ = module.config.compiledir  # which is checked only when it is first read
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
