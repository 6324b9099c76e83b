"""System programs that tests need."""

import os
import shutil
import sys
from pathlib import Path

import pytest

BELTSIGHT = [str(Path(sys.executable).with_name("beltsight"))]


def require_program(name, install):
    """The program's path. Without it the test is skipped with the install line, or fails where CI must have it."""
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    if path is None:
        missing(f"needs {name}: {install}")
    return path


def missing(message):
    """Skip for want of a system part. .ci/run installs them all, and there the skip is a failure."""
    if os.environ.get("BELTSIGHT_REQUIRE_PROGRAMS"):
        pytest.fail(message)
    pytest.skip(message)
