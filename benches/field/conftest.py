from contextlib import ExitStack

import stubs

from jagcheck.testing import simulate

# The packages ask about the GPU as they are imported.
_session = ExitStack()
_session.enter_context(simulate())
stubs.install()
