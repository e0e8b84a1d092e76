"""Times the making of one batch beside PyTorch and transformers, and prints a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from timing import Calls, print_heading, race
from torch.nn.utils.rnn import pad_sequence
from transformers import BertTokenizer, DataCollatorWithFlattening, DataCollatorWithPadding

import jagcheck

ROUNDS = 31
PEERS = ["Peer"]


def token_rows(count: int) -> list[Any]:
    random = np.random.default_rng(0)
    lengths = random.lognormal(5, 0.7, count).clip(1, 512).astype(int)
    return [random.integers(5, 30_000, length) for length in lengths]


def padding(rows: list[Any]) -> Calls:
    return {
        "jagcheck": lambda: {"": jagcheck.to_dense(rows, framework="torch")},
        "Peer": lambda: {"": pad_sequence(rows, batch_first=True)},
    }


def collating(samples: list[dict[str, Any]]) -> Calls:
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokenizer = BertTokenizer({token: number for number, token in enumerate(specials)})
    ours, theirs = jagcheck.Collate(framework="torch"), DataCollatorWithPadding(tokenizer)
    return {"jagcheck": lambda: ours(samples), "Peer": lambda: theirs(samples)}


def packing(samples: list[dict[str, Any]]) -> Calls:
    ours, theirs = jagcheck.Collate(packed=True, framework="torch"), DataCollatorWithFlattening()
    return {"jagcheck": lambda: ours(samples), "Peer": lambda: theirs(samples)}


def contests() -> Iterator[tuple[str, Calls]]:
    rows = token_rows(32)
    yield "32 token tensors", padding([torch.tensor(row) for row in rows])
    yield "256 token tensors", padding([torch.tensor(row) for row in token_rows(256)])
    yield "32 bfloat16 embeddings", padding([torch.randn(len(it), 128).bfloat16() for it in rows])
    for form, convert in [("lists", np.ndarray.tolist), ("tensors", torch.tensor)]:
        fields = [
            {"input_ids": it, "token_type_ids": 0 * it, "attention_mask": 0 * it + 1} for it in rows
        ]
        samples = [{name: convert(row) for name, row in it.items()} for it in fields]
        yield f"Collate, three fields of {form}", collating(samples)
    samples = [{"input_ids": row.tolist()} for row in rows]
    yield "Collate, one field of lists", collating(samples)
    yield "Collate, packed", packing([it | {"labels": it["input_ids"]} for it in samples])


def compare() -> None:
    torch.set_num_threads(1)
    print_heading(PEERS)
    for name, calls in contests():
        ours, theirs = calls["jagcheck"](), calls["Peer"]()
        # The flattening collator also hides each row's first label.
        for field in theirs.keys() - {"labels"}:
            assert ours[field].flatten().tolist() == theirs[field].flatten().tolist(), (name, field)
        race(name, calls, PEERS, ROUNDS)


if __name__ == "__main__":
    compare()
