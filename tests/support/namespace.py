"""Running a test where it has only loopback, and may mount file systems of its own."""

import functools
import os
import subprocess
import sys
from pathlib import Path

from tests.support.programs import missing, require_program

INSIDE = "BELTSIGHT_TEST_IN_NAMESPACE"


def in_namespace(test):
    """Run the test in a second pytest, inside new network and mount namespaces."""

    @functools.wraps(test)
    def outside(*arguments, **fixtures):
        if os.environ.get(INSIDE):
            return test(*arguments, **fixtures)
        unshare = [require_program("unshare", "apt-get install util-linux"), "--net", "--mount"]
        unshare += [] if os.geteuid() == 0 else ["--map-root-user"]
        ip = require_program("ip", "apt-get install iproute2")
        if subprocess.run([*unshare, "true"], capture_output=True).returncode:
            missing("needs the right to make namespaces: run as root")
        node = f"{test.__code__.co_filename}::{test.__name__}"
        result = subprocess.run(
            [
                *unshare,
                "sh",
                "-c",
                f'{ip} link set lo up && exec "$@"',
                "sh",
                sys.executable,
                "-m",
                "pytest",
                "-q",
                node,
            ],
            env=os.environ | {INSIDE: "1"},
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        if "1 skipped" in result.stdout:
            missing(next(line for line in result.stdout.splitlines() if line.startswith("SKIPPED")))
        return None

    return outside
