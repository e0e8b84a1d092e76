from buggy import softmax

from jagcheck.testing import check


def test_softmax():
    check(softmax, "row_softmax", framework="torch", inner=[()])
