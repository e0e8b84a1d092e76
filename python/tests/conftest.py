import json
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real data, which is not part of the project."""
    folder = Path(os.environ.get("JAGCHECK_DATA", Path(__file__).parents[3] / "shared/data"))
    if not folder.exists():
        pytest.skip(f"{folder} is absent")
    return folder


@pytest.fixture(scope="session")
def tokens(data):
    lines = (data / "python_docs_tokens.jsonl").read_text().splitlines()
    return [json.loads(line)["paragraphs"] for line in lines]
