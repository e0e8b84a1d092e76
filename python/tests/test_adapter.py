"""The adapter kit, driven by the real command."""

import json
import re
import runpy
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from jagcheck.adapter import Adapter, Ragged
from jagcheck.adapter.values import Arguments, to_json

ROOT = Path(__file__).parents[2]
ADAPTERS = ROOT / "python/jagcheck/adapters"

SPLITTER = """
import os
import numpy as np
from jagcheck.adapter import Adapter, Unsupported

{top}
adapter = Adapter("splitter", valid_only=True, without=["rest"])

@adapter.op
def split_v(value, sizes, axis):
    pieces = [it.copy() for it in np.split(value, np.cumsum(sizes)[:-1], axis)]
    {fault}
    return pieces
"""


def adapter_in(folder, source):
    file = folder / "it's mine.py"
    file.write_text(textwrap.dedent(source))
    return runpy.run_path(str(file))["adapter"]


def check_splitter(folder, fault="", top=""):
    adapter = adapter_in(folder, SPLITTER.format(top=top, fault=fault))
    adapter.check(cases=100, small=True, fail_fast=True, huge=False, out=folder / "failures")


def test_the_example_is_under_20_lines_and_conforms(capsys):
    file = ROOT / "examples/python/test_pad.py"
    assert len(file.read_text().splitlines()) < 20
    assert file.read_text() in (ROOT / "docs/targets.md").read_text()
    runpy.run_path(str(file))["test_pad"]()
    assert "ragged_to_dense    500    ok\n" in capsys.readouterr().out


def test_what_a_library_prints_stays_out_of_the_protocol(tmp_path, capsys):
    noise = "os.write(1, b'native noise\\n'); print('noise', flush=True)"
    check_splitter(tmp_path, fault=noise, top=noise)
    assert "all conformed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("pieces.reverse()", ["wrong"]),
        ("assert len(sizes) < 3, 'three'", ["refused", "AssertionError: three", "[0, 0, 0]"]),
        ("len(sizes) < 3 or os.abort()", ["crash", "in split_v", "[0, 0, 0]"]),
        ("value[...] = np.flip(value)", ["input changed"]),
        ("pieces = [it.tolist() for it in pieces]", ["wrong form", "NumPy array, not list"]),
        ("raise Unsupported('not yet')", ["No case ran", "not yet"]),
    ],
)
def test_a_fault_fails_the_test_with_the_report(tmp_path, fault, words):
    with pytest.raises(AssertionError) as failure:
        check_splitter(tmp_path, fault)
    assert [word for word in words if word not in str(failure.value)] == []


def test_nests_shapes_and_variants_cross_in_both_directions(tmp_path, capsys):
    source = """
        import numpy as np
        from jagcheck.adapter import Adapter, Ragged

        adapter = Adapter("forms", valid_only=True, named_sizes=True)

        @adapter.op
        def nest_pack(structure, leaves):
            match structure:
                case dict():
                    packed = {key: nest_pack(structure[key], leaves) for key in sorted(structure)}
                    return {key: packed[key] for key in structure}
                case list() | tuple():
                    return type(structure)(nest_pack(it, leaves) for it in structure)
            return leaves.pop(0)

        @adapter.op
        def shape_concat(a, b):
            return None if a is None or b is None else (*a, *b)

        @adapter.op
        def variant_zeros_like(input):
            return Ragged(np.zeros_like(input.values), input.splits)
    """
    adapter_in(tmp_path, source).check(cases=200, small=True, out=tmp_path)
    assert "600 cases" in capsys.readouterr().out


def test_values_arrive_with_their_dtypes_and_bits():
    values = {"dtype": "float16", "shape": [2], "hex": "017c0080"}
    fields = {"values": values, "splits": [[0, 2]], "index_dtype": "int32"}
    ragged = Arguments({"input": fields}).by_name["input"]
    assert ragged.values.view(np.uint16).tolist() == [0x7C01, 0x8000]
    assert ragged.splits[0].dtype == np.int32
    assert json.loads(json.dumps(to_json("variant_add", ragged))) == fields


def test_a_result_goes_out_row_major_and_little_endian():
    assert to_json("frame", np.array([[1, 2], [3, 4]], ">u2").T)["hex"] == "0100030002000400"


def test_splits_of_two_widths_are_not_passed_off_as_one():
    splits = [np.array([0, 1], np.int32), np.array([0, 1], np.int64)]
    with pytest.raises(TypeError, match="differ in dtype"):
        to_json("variant_add", Ragged(np.zeros(1), splits))


def served(*arguments, cases=()):
    """The hello of `python -m jagcheck.adapter`, and its answers to `cases`."""
    command = [sys.executable, "-m", "jagcheck.adapter", *arguments]
    lines = "".join(json.dumps(case) + "\n" for case in cases)
    output = subprocess.check_output(command, input=lines, text=True)
    return [json.loads(line) for line in output.splitlines()]


def test_a_script_with_no_main_guard_checks_once_and_can_be_served(tmp_path):
    # Without the limit, a relapse would start processes until the machine had no more.
    limit = (
        "os.environ['DEPTH'] = os.getenv('DEPTH', '') + '.'; assert len(os.environ['DEPTH']) < 3"
    )
    file = tmp_path / "script.py"
    file.write_text(SPLITTER.format(top=limit, fault="") + "adapter.check(cases=50, small=True)")
    assert subprocess.check_output([sys.executable, file], text=True).count("all conformed") == 1
    assert served(file)[0]["ops"] == ["split_v"]


@pytest.mark.parametrize("module", ["mine.inner.target", "mine.inner"])
def test_an_imported_op_in_a_package_is_checked_and_replayed(tmp_path, module):
    source = """
        from jagcheck.adapter import Adapter
        from ..kernels import shape_concat

        adapter = Adapter("imported")
        adapter.op(shape_concat)
    """
    (tmp_path / "mine/inner").mkdir(parents=True)
    (tmp_path / "mine/__init__.py").touch()
    (tmp_path / "mine/inner/__init__.py").touch()
    (tmp_path / "mine/kernels.py").write_text("def shape_concat(a, b): return a")
    file = "target.py" if module.endswith("target") else "__init__.py"
    (tmp_path / "mine/inner" / file).write_text(textwrap.dedent(source))
    test = f"from {module} import adapter; adapter.check(cases=50, fail_fast=True)"
    options = {"cwd": tmp_path, "capture_output": True, "text": True}
    report = subprocess.run([sys.executable, "-c", test], check=False, **options).stderr
    _, *arguments = shlex.split(re.search(r"(?m)^  replay +(.*)", report)[1])
    replay = subprocess.run([sys.executable, "-m", "jagcheck", *arguments], check=False, **options)
    assert replay.returncode == 1 and "FAILED shape_concat" in replay.stdout


def test_an_exception_has_one_line_and_then_its_whole_traceback(tmp_path):
    source = """\
        from jagcheck.adapter import Adapter

        def helper():
            try:
                {}["key"]
            except KeyError as cause:
                raise ValueError("two\\nlines") from cause

        adapter = Adapter("raising")

        @adapter.op
        def shape_concat(a, b):
            helper()
    """
    (tmp_path / "mine.py").write_text(textwrap.dedent(source))
    case = {"id": "1", "op": "shape_concat", "args": {"a": [], "b": []}}
    _, answer = served(tmp_path / "mine.py", cases=[case])
    first, rest = answer["error"]["message"].split("\n", 1)
    assert first == "ValueError: two lines (mine.py:7)"
    assert re.findall(r"line (\d+), in (\w+)", rest) == [
        ("5", "helper"),
        ("13", "shape_concat"),
        ("7", "helper"),
    ]
    assert "KeyError: 'key'" in rest


def test_misuse_is_named(tmp_path):
    with pytest.raises(ValueError, match="has no op"):
        Adapter("empty").check()
    misnamed = SPLITTER.format(top="", fault="").replace("def split_v", "def cut")
    with pytest.raises(AssertionError, match='there is no op "cut"'):
        adapter_in(tmp_path, misnamed).check()
    (tmp_path / "empty.py").touch()
    command = [sys.executable, "-m", "jagcheck.adapter", tmp_path / "empty.py"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 2 and "not 0" in run.stderr


@pytest.mark.parametrize("file", sorted(ADAPTERS.glob("differences/*")), ids=lambda it: it.stem)
def test_each_difference_has_the_right_answer_and_is_on_the_page(file):
    cases = [json.loads(line) for line in file.read_text().splitlines()]
    page = (ROOT / "docs/conformance.md").read_text()
    assert [case["id"] for case in cases if f"`{case['id']}`" not in page] == []
    replay = [sys.executable, "-m", "jagcheck", "replay", "--backend=reference", file]
    assert all("expect" in case for case in cases) and subprocess.call(replay) == 0


def test_each_shipped_excuse_names_its_symptoms():
    lines = [it for file in ADAPTERS.glob("expected/*") for it in file.read_text().splitlines()]
    assert lines and [line for line in lines if not json.loads(line).get("symptoms")] == []
