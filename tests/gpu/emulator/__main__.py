"""`python -m tests.gpu.emulator COMMAND...` runs a command with an emulated `device=cuda`."""

import os
import sys

from tests.gpu.emulator import environment

os.execvpe(sys.argv[1], sys.argv[1:], environment())
