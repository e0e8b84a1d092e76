"""Real systems as targets: `jagcheck check --command "python -m jagcheck.adapters.NAME"`.

An adapter only translates. Where a system differs, `expected/NAME.jsonl` has the excuse and
`differences/NAME.jsonl` has a case that shows it.
"""

import sys

from ..adapter.adapter import take_over_stdout

# Python is still looking for the module to run, so its system has printed nothing yet.
if sys.argv[0] == "-m":
    take_over_stdout()
