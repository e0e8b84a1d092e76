"""What pytest shows of each check, and what it loads where there is none."""

import re


def test_each_check_has_a_line_in_the_closing_summary(run_pytest):
    result = run_pytest(
        """
        from numpy_kernels import cumsum, short_cumsum
        from jagcheck.testing import check

        def test_two():
            check(cumsum, "row_cumsum", cases=20)
            check(cumsum, "row_cumsum", cases=1, huge=True)

        def test_wrong():
            check(short_cumsum, "row_cumsum")
        """,
        "-q",
    )
    first, second, third = re.findall(r"(?m)^test_it\.py::.*", result.stdout)
    assert re.match(r"\S+test_two: cumsum: conformed, 20 cases, \d+% of cells judged\.", first)
    assert "Not tested: dtypes other than float32, float16;" in first and "huge" in first
    assert "1 case, " in second and "test_wrong: short_cumsum: FAILED" in third


def test_a_project_with_no_check_imports_nothing_and_has_no_summary(run_pytest):
    result = run_pytest(
        """
        def test_it(pytestconfig):
            assert pytestconfig.pluginmanager.is_registered(sys.modules["_jagcheck_pytest"])
            assert not {"numpy", "jagcheck"} & sys.modules.keys()
        """
    )
    assert result.returncode == 0 and "= jagcheck =" not in result.stdout, result.stdout
