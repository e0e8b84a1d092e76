"""The examples of serving pass, and a default check finds each fault that is written into one."""

import runpy
from functools import partial
from pathlib import Path

import pytest

import jagcheck.testing
from jagcheck.testing import Nonconformance

ROOT = Path(__file__).parents[4]
EXAMPLES = ROOT / "examples/serving"
VALUES = "tl.load(v + places, is_seen[:, None]"

# Each has its example, a change to that, its symptom, the most items that it may keep, and its classes.
FAULTS = {
    "one page for a whole tile": (
        *(
            "paged_attention",
            "table + keys // page_size",
            "table + (start + 0 * keys) // page_size",
        ),
        *("wrong_value", 17, []),
    ),
    "pages taken to be in order": (
        "paged_attention",
        "tl.load(table + keys // page_size, keys < end, 0)",
        "(tl.load(table) + keys // page_size)",
        # The page after the first is another row's, or lies past the pool.
        *("wrong_value or out_of_bounds", 17, ["shuffled-pages"]),
    ),
    "a table read past its width": (
        *("paged_attention", "page_size, keys < end, 0)", "page_size)"),
        *("out_of_bounds", 1, []),
    ),
    "NaN from the last page": (
        "paged_attention",
        VALUES,
        "tl.load(v + places, ((first <= keys) & (keys // page_size <= (end - 1) // page_size))[:, None]",
        *("wrong_value", 1, ["nan-in-pool"]),
    ),
    "NaN from a freed page": (
        *("paged_attention", VALUES, "tl.load(v + places, (keys < end)[:, None]"),
        *("wrong_value", 17, ["freed-pages", "nan-in-pool", "window"]),
    ),
    "a page that wraps": (
        *("paged_attention", "(slots * groups", "(slots.to(tl.int32) * groups"),
        *("wrapped_offset", 1, ["far-pages"]),
    ),
    "a slot of -1": (
        "cache_write",
        "slot >= 0",
        "slot >= -1",
        "out_of_bounds",
        1,
        ["padding-rows"],
    ),
    "slot 0 taken for padding": ("cache_write", "slot >= 0", "slot > 0", "wrong_value", 1, []),
    "a write to the next slot": (
        *(
            "cache_write",
            "key, columns < d)",
            "key, columns < d + (item == tl.num_programs(0) - 1))",
        ),
        *("input_changed", 1, []),
    ),
    "a slot that wraps": (
        *("cache_write", "(slots + item).to(tl.int64)", "(slots + item)"),
        *("wrapped_offset", 1, ["far-pages"]),
    ),
    "a copy that is off by 0.1%": (
        "cache_write",
        "key, columns",
        "key * 1.001, columns",
        "wrong_value",
        1,
        [],
    ),
    "a state that is stored by its row": (
        *("pooled_scan", "tl.store(state + slot * d", "tl.store(state + row * d"),
        *("race", 1, ["shuffled-pages"]),
    ),
    "a dropped scale": ("fp8_experts", "tl.load(scales + expert)", "1.0", "wrong_value", 1, []),
    "an expert of -1": ("fp8_experts", "expert >= 0", "expert >= -1", "out_of_bounds", 1, []),
}
SHOWN = {
    "NaN from a freed page",
    "a page that wraps",
    "a write to the next slot",
    "a dropped scale",
}


def run_example(name, old="", new=""):
    source = (EXAMPLES / f"test_{name}.py").read_text()
    assert not old or source.count(old) == 1
    Path("example.py").write_text(source.replace(old, new))
    defined = runpy.run_path("example.py")
    (test,) = (it for name, it in defined.items() if name.startswith("test_"))
    test()


@pytest.mark.parametrize("name", ["paged_attention", "cache_write", "pooled_scan", "fp8_experts"])
def test_an_example_conforms_and_skips_no_case(name, monkeypatch, capsys):
    monkeypatch.setattr(jagcheck.testing, "check", partial(jagcheck.testing.check, cases=60))
    run_example(name)
    assert "\n60 cases in " in capsys.readouterr().out


@pytest.mark.parametrize("fault", FAULTS)
def test_a_default_check_finds_it_and_shrinks_it(fault, require_shown, saved_lengths):
    name, old, new, symptom, most_items, classes = FAULTS[fault]
    with pytest.raises(Nonconformance) as caught:
        run_example(name, old, new)
    report = caught.value.report
    assert report.failure.symptom in symptom.split(" or "), str(report)
    assert set(classes) <= set(report.failure.classes), str(report)
    assert max(map(sum, saved_lengths(report.failure))) <= most_items, str(report)
    if fault in SHOWN:
        require_shown(report.failure)


def test_the_page_quotes_the_examples():
    sources = " ".join(it.read_text() for it in EXAMPLES.glob("*.py"))
    blocks = (ROOT / "docs/serving.md").read_text().split("```python\n")[1:]
    lines = [line.strip() for block in blocks for line in block.partition("```")[0].splitlines()]
    assert len(blocks) >= 4 and [it for it in lines if it not in sources] == []
