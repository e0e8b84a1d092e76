"""Where the rows of a packed batch begin, and the form that transformers' models take."""

import numpy as np
import pytest
from test_collate_alignment import IDS, collated

PACKED = {"packed": True}
FOR_MODELS = {"packed": "transformers", "framework": "numpy"}


def test_no_label_is_predicted_from_the_row_before():
    def labels(**options):
        return collated(PACKED | options, input_ids=[*IDS, []], labels=[*IDS, []])["labels"]

    assert labels() == [-100, 6, 7, -100]
    assert labels(fields={"labels": -1}) == [-1, 6, 7, -1]
    assert labels(keep_first_label=True) == [5, 6, 7, 8]
    assert collated(PACKED, input_ids=IDS, label=IDS)["label"] == [-100, 6, 7, -100]
    assert collated(PACKED, input_ids=IDS, labels=[1, 0])["labels"] == [1, 0]
    assert collated(PACKED, input_ids=IDS, shift_labels=IDS)["shift_labels"] == [5, 6, 7, 8]


def test_the_samples_are_not_changed():
    row = np.array([5, 6, 7])
    assert collated(PACKED, input_ids=[row], labels=[row])["input_ids"] == row.tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    "documents",
    [
        {"position_ids": [[0, 1, 0, 0], [0, 1]]},
        {"position_ids": [[0, 1, 0, 0], None]},
        {"attention_mask": [[1, 1, 2, 3], [3, 3]]},
        {"attention_mask": [[1, 1, 2, 3], None], "position_ids": [[0, 1, 0, 0], [0, 1]]},
    ],
)
@pytest.mark.parametrize("form", [list, lambda row: [row], lambda row: np.array([row], "u2")])
def test_a_sample_may_hold_several_documents_and_have_a_leading_axis(documents, form):
    ids = [[1, 2, 3, 4], [5, 6]]
    columns = {"input_ids": ids, "labels": ids} | documents
    columns = {name: [row and form(row) for row in rows] for name, rows in columns.items()}
    assert collated(PACKED, **columns) == {
        "input_ids": [1, 2, 3, 4, 5, 6],
        "labels": [-100, 2, -100, -100, -100, 6],
        "position_ids": [0, 1, 0, 0, 0, 1],
        "cu_seqlens": [0, 2, 3, 4, 6],
        "max_length": 2,
    }


@pytest.mark.parametrize("rows", [[[5, 6, 7]], [[5, 6, 7], [1, 2, 3]]])
def test_a_leading_axis_is_no_row_of_one(rows):
    rows = [np.array([row]) for row in rows]
    expected = [0, 3, 6][: len(rows) + 1]
    assert collated(PACKED, input_ids=rows)["cu_seqlens"] == expected
    assert collated(PACKED | {"ragged_rank": 2}, x=rows)["cu_seqlens"] == expected
    assert collated(PACKED | {"ragged_rank": 1}, x=rows)["max_length"] == 1
    with pytest.raises(ValueError, match="field 'x': its rows have 2 axes"):
        collated(PACKED, x=rows)


def test_vectors_and_images_are_stacked():
    extras = {"vector": [[0.5] * 4] * 2, "image": np.ones((2, 3, 2, 2))}
    batch = collated(PACKED | {"max_width": 2, "first_position": 2}, input_ids=IDS, **extras)
    assert batch["vector"] == extras["vector"] and np.shape(batch["image"]) == (2, 3, 2, 2)
    assert batch["position_ids"] == [2, 3, 2]


def test_the_form_for_transformers():
    assert collated(FOR_MODELS, input_ids=[IDS[0], [], IDS[1]], labels=[IDS[0], [], IDS[1]]) == {
        "input_ids": [[5, 6, 7, 8]],
        "labels": [[-100, 6, 7, -100]],
        "position_ids": [[0, 1, 2, 0]],
        "seq_idx": [[0, 0, 0, 1]],
        "cu_seq_lens_q": [0, 3, 4],
        "cu_seq_lens_k": [0, 3, 4],
        "max_length_q": 3,
        "max_length_k": 3,
        "use_cache": False,
    }


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({"max_width": 1}, {"labels": [[1, 2], [1]]}, "row 0 has 2 items in 'labels', but 3"),
        ({}, {"labels": [None, [1]]}, "row 0 has 0 items in 'labels', but 3"),
        ({}, {"weights": [[0.5] * 2, [0.5]]}, "row 0 has 2 items in 'weights', but 3"),
        ({"fields": {"labels": {"cut_side": "left"}}}, {"labels": IDS}, "cut on another side"),
        ({}, {"input_ids": [[[1], [2]], [[3]]]}, "'input_ids': a sample has several rows"),
        ({}, {"attention_mask": [np.ones((3, 3)), np.ones((1, 3))]}, "one number for each item"),
        (FOR_MODELS, {"position_ids": [[0, 1, 2], [3]]}, "'position_ids' must count up"),
        (FOR_MODELS, {"position_ids": [[0, 1, 2], [0]], "attention_mask": [[1, 2, 2], [1]]}, "count up"),
    ],
)  # fmt: skip
def test_what_cannot_be_packed_is_refused(options, columns, message):
    with pytest.raises(ValueError, match=message):
        collated(PACKED | options, **{"input_ids": IDS} | columns)
