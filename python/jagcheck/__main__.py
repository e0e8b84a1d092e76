"""The `jagcheck` command."""

import signal
import sys

from jagcheck._native import run_command


def main() -> int:
    # Python would only note an interrupt, and act on it when the command is over.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
