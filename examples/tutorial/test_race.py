from racy import row_sum

from jagcheck.testing import check


def test_sum():
    check(row_sum, "row_reduce", framework="torch", inner=[()])
