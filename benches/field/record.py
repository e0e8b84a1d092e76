"""Runs the check of each shipped bug on its buggy release and on its fixed one, and prints a table."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import stubs
from shipped import of_fla, of_fla_attention, of_liger, of_servers  # noqa: F401 - they fill the list.
from shipped.bug import ALL, Bug

from jagcheck.testing import Nonconformance, simulate

BUGS = {bug.name: bug for bug in ALL}
PASSED, NO_VERDICT, LISTED = "passed", "no verdict", "passed, but listed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the releases, and each check's report")
    parser.add_argument("bugs", nargs="*", metavar="BUG", help="such as vllm-47671; by default all")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--require", action="store_true", help="fail on a miss or an alarm")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.bugs) - set(BUGS):
        parser.error(f"no such bug: {', '.join(unknown)}")
    bugs, folder = [BUGS[name] for name in arguments.bugs or BUGS], arguments.folder.resolve()
    if arguments.here:
        print(_verdict_here(bugs[0], folder))
        return
    for package, version in {
        (it.package, version) for it in bugs for version in (it.buggy, it.fixed)
    }:
        _unpack(package, version, folder)

    def verdicts(bug: Bug) -> tuple[str, str]:
        started = time.perf_counter()
        buggy, fixed = (_verdict(bug, version, folder) for version in (bug.buggy, bug.fixed))
        if buggy == PASSED and bug.kind in ("overflow", "grid"):
            limits = _limits(bug, bug.buggy, folder) - _limits(bug, bug.fixed, folder)
            buggy = LISTED if limits else PASSED
        seconds = time.perf_counter() - started
        print(f"{bug.name:20} {bug.kind:11} {buggy:18} {fixed:18} {seconds:4.0f} s", flush=True)
        return buggy, fixed

    print(f"{'bug':20} {'kind':11} {'buggy release':18} fixed release")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        pairs = list(pool.map(verdicts, bugs))
    caught = sum(
        buggy not in (PASSED, NO_VERDICT, LISTED) and fixed == PASSED for buggy, fixed in pairs
    )
    print(f"{caught} of {len(bugs)} fail on the buggy release and pass on the fixed one.")
    sys.exit(arguments.require and caught < len(bugs))


def _unpack(package: str, version: str, folder: Path) -> None:
    """Takes only the Python files of a wheel, whose libraries can have gigabytes."""
    target = folder / f"{package}-{version}"
    if target.exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        pip = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
        ]
        subprocess.run([*pip, "--dest", scratch, f"{package}=={version}"], check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            names = [it for it in wheel.namelist() if it.endswith((".py", ".json", "/METADATA"))]
            wheel.extractall(Path(scratch, "files"), names)
        Path(scratch, "files").rename(target)


def _log(bug: Bug, version: str, folder: Path) -> Path:
    return folder / f"{bug.name}-{version}.log"


def _limits(bug: Bug, version: str, folder: Path) -> set[str]:
    """Each grid that a pass says would be refused, or the text of each line at which it would wrap."""
    limit = r"would refuse ([^,]*)" if bug.kind == "grid" else r"would wrap in 32 bits at \S+ (.*)"
    return set(re.findall(limit, _log(bug, version, folder).read_text()))


def _verdict(bug: Bug, version: str, folder: Path) -> str:
    log, release = _log(bug, version, folder), folder / f"{bug.package}-{version}"
    command = [sys.executable, __file__, "--here", str(release), bug.name]
    with log.open("w") as output:
        status = subprocess.call(command, stdout=output, stderr=output)
    return NO_VERDICT if status else log.read_text().splitlines()[-1]


def _verdict_here(bug: Bug, release: Path) -> str:
    sys.path.insert(0, str(release))
    stubs.install()
    with simulate(bug.gpu):
        try:
            bug.check()
        except Nonconformance as error:
            print(error)
            assert error.report.failure
            return error.report.failure.symptom
    return PASSED


if __name__ == "__main__":
    main()
