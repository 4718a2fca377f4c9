"""The `barlow` command."""

import signal
import sys

from barlow import _native


def main() -> None:
    """Run the command line, and exit with its status."""
    # Python's own handler would only run after the command had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.command(sys.argv))


if __name__ == "__main__":
    main()
