"""The `jagcheck` command."""

import shutil
import signal
import sys
import sysconfig

from jagcheck._native import run_command


def main() -> int:
    # Python would only note an interrupt, and act on it when the command is over.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(sys.argv)


if __name__ == "__main__":
    # The command starts its workers by this name, and this file is not a program.
    sys.argv[0] = shutil.which("jagcheck", path=sysconfig.get_path("scripts")) or "jagcheck"
    sys.exit(main())
