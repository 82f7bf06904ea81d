"""`python -m dlt` is the `dlt` command."""

import sys

from dlt.cli.main import main

sys.exit(main())
