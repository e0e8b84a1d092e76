"""What a check found."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Failure:
    """A shrunk case that the kernel got wrong."""

    symptom: str
    """Its kind, such as "wrong_value" or "out_of_bounds"."""
    detail: str
    classes: list[str]
    """Its input classes, by which `expected_failures` and `without` can name it."""
    saved: Path | None
    """The case, which the next run tries first."""
    script: Path | None
    """A program that shows the fault. It needs jagcheck only to simulate a Triton kernel."""


@dataclass(frozen=True)
class Report:
    """The result of a check. `str` gives it as pytest shows it."""

    cases: int
    """How many were judged."""
    seconds: float
    """With several jobs, the sum of their times."""
    classes: dict[str, int]
    """How many cases were in each input class."""
    untested: list[str]
    failure: Failure | None
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


class Nonconformance(AssertionError):
    """A kernel got a case wrong."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return f"\n{self.report}"


def report_from(data: dict[str, Any], text: str) -> Report:
    failures = (
        Failure(
            it["symptom"],
            it["detail"],
            it["classes"],
            *(path and Path(path) for path in (it["saved"], it["script"].get("file"))),
        )
        for it in data["failures"]
    )
    return Report(
        cases=sum(op["judged"] for op in data["ops"]),
        seconds=data["seconds"],
        classes={name: count for op in data["ops"] for name, count in op["classes"].items()},
        untested=[what for it in data["untested"] for what in it["what"]],
        failure=next(failures, None),
        text=text,
    )


def summary_of(data: dict[str, Any], report: Report, verdict: int) -> str:
    """One line, for the end of pytest's output."""
    counts = data.get("scrutiny", {}).values()
    judged = sum(it["exact"] + it["bounded"] for it in counts)
    # Rounding down keeps 100% for a run that has judged every cell.
    share = 100 * judged // max(judged + sum(it["unjudged"] for it in counts), 1)
    excused = sum(it["excused"] for op in data["ops"] for it in op["tallies"])
    cases = f"{report.cases:,} case{'s' * (report.cases != 1)}"
    cases += f" ({excused:,} excused)" if excused else ""
    kernel = ", ".join(data["targets"])
    if report.failure:
        return f"{kernel}: FAILED after {cases}."
    ending = "no verdict" if verdict else "conformed"
    untested = f" Not tested: {'; '.join(report.untested)}." if report.untested else ""
    return f"{kernel}: {ending}, {cases}, {share}% of cells judged.{untested}"
