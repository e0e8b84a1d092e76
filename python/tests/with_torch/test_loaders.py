"""Data as it comes from datasets, and goes through a DataLoader."""

import doctest
import subprocess
import sys
from pathlib import Path

import pytest

from jagcheck import Collate, to_dense

torch, datasets = pytest.importorskip("torch"), pytest.importorskip("datasets")

ROWS = [list(range(1, length + 1)) for length in [3, 1, 4, 2, 5, 1, 2, 2]]


def test_the_manuals_examples_hold():
    result = doctest.testfile(str(Path(__file__).parents[3] / "docs/python.md"), False)
    assert result.attempted > 0 and result.failed == 0


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.parametrize("packed", [False, True])
def test_workers_collate_as_torch_does(start, packed):
    samples = [{"input_ids": torch.tensor(row), "labels": row, "id": len(row)} for row in ROWS]
    collate = Collate({"labels": -100}, packed=packed, framework="torch")
    collate(samples)
    loader = torch.utils.data.DataLoader(
        samples, 3, collate_fn=collate, num_workers=2, multiprocessing_context=start, timeout=120
    )
    for first, batch in zip([0, 3, 6], loader, strict=True):
        rows = [torch.tensor(row) for row in ROWS[first : first + 3]]
        assert batch["id"].tolist() == [len(row) for row in rows]
        if packed:
            assert batch["labels"].equal(torch.cat(rows).where(batch["position_ids"] > 0, -100))
            assert batch["position_ids"].equal(batch["input_ids"] - 1)
            assert batch["cu_seqlens"].diff().tolist() == batch["id"].tolist()
        else:
            assert batch["labels"].equal(torch.nn.utils.rnn.pad_sequence(rows, True, -100))
            assert batch["attention_mask"].equal(batch["input_ids"] > 0)


@pytest.mark.parametrize("form", [None, "numpy", "torch", "arrow", "pandas", "polars"])
def test_every_batch_of_an_epoch_pads_in_every_format(form):
    data = datasets.Dataset.from_dict({"x": ROWS}).with_format(form)
    for first, batch in zip(range(0, 8, 2), data.iter(2), strict=True):
        expected = [(row + [0] * 5)[:5] for row in ROWS[first : first + 2]]
        assert to_dense(batch["x"], shape=(None, 5)).tolist() == expected
    assert to_dense(data["x"]).sum() == sum(map(sum, ROWS))


def test_the_command_reads_what_save_to_disk_writes_and_not_its_caches(tmp_path):
    data = datasets.Dataset.from_dict({"x": ROWS, "id": range(8)})
    datasets.DatasetDict(train=data, test=data).save_to_disk(
        tmp_path, num_shards={"train": 2, "test": 1}
    )
    datasets.load_from_disk(tmp_path / "train").map(lambda _: {"id": 0})
    assert list(tmp_path.glob("train/cache-*.arrow"))
    for folder, summary in [("train", "2 files: 8 rows, 20 int"), ("", "3 files: 16 rows, 40 int")]:
        command = [
            sys.executable,
            "-m",
            "jagcheck",
            "check",
            "--cases=4",
            "--data",
            tmp_path / folder,
        ]
        assert f'Read "x" from {summary}' in subprocess.check_output(command, text=True)
