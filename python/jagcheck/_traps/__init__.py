"""The traps that need a library's help, for `jagcheck.testing` and `jagcheck.adapter`."""
