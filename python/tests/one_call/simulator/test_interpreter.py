"""With TRITON_INTERPRET=1, a check still runs in Triton's interpreter."""


def test_a_check_in_the_interpreter(run_pytest):
    result = run_pytest("""
        import os, subprocess
        from functools import partial

        os.environ["TRITON_INTERPRET"] = "1"

        import pytest, torch, triton, triton.language as tl, triton_kernels
        from jagcheck.testing import Nonconformance, Op, Packed, check

        COPY = Op({"x": Packed("n")}, Packed("n"), lambda x: x)
        SUM = {"op": "row_reduce", "inner": [(None,)], "framework": "torch"}

        def test_a_right_kernel_passes_and_the_report_says_what_is_left_out():
            untested = str(check(triton_kernels.row_sum, **SUM, cases=8))
            assert "bfloat16, since" in untested and "TRITON_INTERPRET is unset" in untested
            with pytest.raises(RuntimeError, match="computes bfloat16 wrongly"):
                check(triton_kernels.row_sum, **SUM, dtypes=["bfloat16"], cases=5)

        def test_a_plain_kernel_still_gets_bfloat16():
            report = check(lambda x: x * 1, COPY, framework="torch", cases=30)
            assert report.classes["dtype:bfloat16"] > 0

        def test_a_guard_page_finds_a_stray_read():
            with pytest.raises(Nonconformance, match="it read past the end of values"):
                check(partial(triton_kernels.row_sum, fault="unmasked load"), **SUM)

        @triton.autotune([triton.Config({"BLOCK": 8}), triton.Config({"BLOCK": 16})], key=["count"])
        @triton.jit
        def copy_first_block(x, out, count, BLOCK: tl.constexpr):
            items = tl.arange(0, BLOCK)
            tl.store(out + items, tl.load(x + items, items < count), items < count)

        def test_the_first_configuration_is_taken_and_the_script_does_the_same():
            kernel = lambda x, out: copy_first_block[(1,)](x, out, len(x))
            with pytest.raises(Nonconformance, match=r"cell .8. is NaN") as caught:
                check(kernel, COPY, framework="torch", contiguous=True)
            script = [sys.executable, caught.value.report.failure.script]
            assert b"AssertionError" in subprocess.run(script, env={}, capture_output=True).stderr

        @triton.jit
        def draw(out):
            tl.store(out, tl.extra.libdevice.tanh(tl.load(out)))

        def test_an_error_of_the_interpreter_is_no_verdict():
            with pytest.raises(RuntimeError, match="Unset TRITON_INTERPRET"):
                check(lambda x, out: draw[(1,)](out), COPY, framework="torch")
    """)
    assert "5 passed" in result.stdout, result.stdout
