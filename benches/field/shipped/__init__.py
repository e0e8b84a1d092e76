"""Bugs that shipped in a release on PyPI and were fixed in a later one, each with a user's check.

A check imports its kernel itself, since it runs on one release at a time. Where the fixed release
has another fault, the check declares that, with the reason.
"""
