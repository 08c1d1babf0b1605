"""`python -m mstensor` is the `mstensor` command."""

import sys

from mstensor._cli.main import main

sys.exit(main())
