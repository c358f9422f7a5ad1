"""`python -m warpsight`, for an environment whose commands are not on the PATH."""

import os
import sys

from ._command import executable

os.execv(executable(), ["warpsight", *sys.argv[1:]])
