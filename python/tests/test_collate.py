import doctest
import pickle

import numpy as np
import pytest

import jagcheck._collate
from jagcheck import Collate

SAMPLES = [
    {"id": "a", "weight": 0.5, "labels": [1, 2, 3], "input_ids": [5, 6, 7], "words": ["x"]},
    {"id": "b", "weight": 2, "labels": np.array([4]), "input_ids": (8,), "words": []},
]


def plainly(batch):
    return {name: it.tolist() if isinstance(it, np.ndarray) else it for name, it in batch.items()}


def test_the_example_holds():
    assert doctest.testmod(jagcheck._collate) == (0, 3)


def test_each_field_has_its_own_default_and_the_rest_is_kept():
    fields = {"input_ids": 9, "labels": {"default": -100, "dtype": "int32"}}
    collate = pickle.loads(pickle.dumps(Collate(fields, pad_side="left", width_multiple=4)))
    batch = collate(SAMPLES)
    assert batch["labels"].dtype == "int32" and plainly(batch) == {
        "id": ["a", "b"],
        "weight": [0.5, 2.0],
        "labels": [[-100, 1, 2, 3], [-100, -100, -100, 4]],
        "input_ids": [[9, 5, 6, 7], [9, 9, 9, 8]],
        "words": [["x"], []],
        "attention_mask": [[False, True, True, True], [False, False, False, True]],
        "position_ids": [[0, 0, 1, 2], [0, 0, 0, 0]],
    }


def test_a_tokenizers_own_mask_is_padded_and_kept():
    samples = [
        {"input_ids": [5, 0], "attention_mask": [1, 0]},
        {"input_ids": [7], "attention_mask": [1]},
    ]
    assert Collate()(samples)["attention_mask"].tolist() == [[1, 0], [1, 0]]


def test_masks_are_those_that_were_named():
    samples = [{"source": [1, 2], "target": iter([3])}, {"source": [4], "target": iter([5, 6])}]
    batch = plainly(Collate(masks={"target": "seen"})(samples))
    assert list(batch) == ["source", "target", "seen"]
    assert batch["target"] == [[3, 0], [5, 6]] and batch["seen"] == [[True, False], [True, True]]
    assert list(Collate(masks={})(SAMPLES)) == list(SAMPLES[0])


def test_a_field_that_is_missing_or_empty_in_some_samples_keeps_its_form():
    samples = [{"input_ids": [], "labels": None, "note": None}, {"tags": [[], [1]], "words": ["x"]}]
    assert plainly(Collate({"labels": -100, "words": "?"})(samples)) == {
        "input_ids": [[], []],
        "labels": [[], []],
        "note": [None, None],
        "tags": [[[0], [0]], [[0], [1]]],
        "words": [["?"], ["x"]],
        "attention_mask": [[], []],
    }


def test_the_packed_form():
    samples = [*SAMPLES, {**SAMPLES[0], "labels": [], "input_ids": []}, SAMPLES[0]]
    samples = [{**it, "attention_mask": [1] * len(it["labels"])} for it in samples]
    batch = Collate(packed=True, max_width=2, cut_side="left")(samples)
    assert (batch["cu_seqlens"].dtype, batch["position_ids"].dtype) == ("int32", "int64")
    assert type(batch["max_length"]) is int and plainly(batch) == {
        "id": ["a", "b", "a", "a"],
        "weight": [0.5, 2.0, 0.5, 0.5],
        "labels": [-100, 3, -100, -100, 3],
        "input_ids": [6, 7, 8, 6, 7],
        "words": [["x"], [], ["x"], ["x"]],
        "cu_seqlens": [0, 2, 3, 3, 5],
        "max_length": 2,
        "position_ids": [0, 1, 0, 0, 1],
    }


def test_packing_keeps_inner_axes_and_never_pads():
    samples = [{"x": np.ones((2**17, 2), "u1")}, *[{"x": [[2, 3]]}] * 2**16]
    values = Collate(packed=True, dtype="u1")(samples)["x"]
    assert values.shape == (2**17 + 2**16, 2) and values[2**17 - 1 : 2**17 + 1].tolist() == [
        [1, 1],
        [2, 3],
    ]


@pytest.mark.parametrize(
    ("options", "samples", "error", "message"),
    [
        ({"max_length": 8}, SAMPLES, TypeError, "'max_length' is not one of the keywords"),
        ({"packed": True, "pad_side": "left"}, SAMPLES, TypeError, "'pad_side' is not one of"),
        ({"fields": {"label": -100}}, SAMPLES, ValueError, "no sample has the field 'label'"),
        ({"masks": {"id": "m"}}, SAMPLES, ValueError, "field 'id' has no rows"),
        ({"fields": {"labels": 0.5}}, SAMPLES, ValueError, "field 'labels': default is 0.5"),
        ({"framework": "jax"}, SAMPLES, ValueError, "numpy or torch"),
        ({}, [], ValueError, "at least one sample"),
        ({}, [([1], 2)], TypeError, "sample 0 is a tuple, not a dict"),
        ({}, [{"y": 1}, {}], ValueError, "field 'y': row 1 holds a null item"),
        ({"packed": True}, [{"y": 1}], ValueError, "no field has rows"),
        ({"packed": True}, [{"x": [1], "y": []}], ValueError, "row 0 has 0 items in 'y', but 1 in 'x'"),
        ({"packed": True}, [{"x": [1], "attention_mask": [0]}], ValueError, "padded already"),
    ],
)  # fmt: skip
def test_bad_input_names_its_cause(options, samples, error, message):
    with pytest.raises(error, match=message):
        Collate(**options)(samples)
