"""`python -m linkorder`."""

import sys

from linkorder.cli import main

sys.exit(main())
