"""The fields that run along the main one follow it, and no others do."""

from itertools import permutations

import numpy as np
import pyarrow as pa
import pytest

from jagcheck import Collate

IDS = [[5, 6, 7], [8]]


def samples_of(**columns):
    return [
        dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)
    ]


def collated(options, **columns):
    batch = Collate(**options)(samples_of(**columns))
    return {name: np.asarray(field).tolist() for name, field in batch.items()}


@pytest.mark.parametrize("name", ["labels", "label", "chosen_labels"])
@pytest.mark.parametrize("dtype", ["i8", "i4", "u2", "u1"])
def test_integer_labels_are_padded_with_what_the_loss_ignores(name, dtype):
    labels = [np.array(row, dtype) for row in IDS]
    batch = Collate(default=1)(samples_of(input_ids=IDS, **{name: labels}))
    assert batch[name].tolist() == [[5, 6, 7], [8, -100, -100]]
    assert batch[name].dtype == ("i4" if dtype == "i4" else "i8")


def test_other_labels_are_left_to_their_defaults():
    assert collated({}, input_ids=IDS, labels=[[1, 0.5, 1], [1]])["labels"][1] == [1, 0, 0]
    assert collated({}, input_ids=IDS, labels=[1, 0])["labels"] == [1, 0]
    assert collated({"fields": {"labels": -1}}, input_ids=IDS, labels=IDS)["labels"][1] == [
        8,
        -1,
        -1,
    ]
    assert collated({"dtype": "u2"}, input_ids=IDS, labels=IDS)["labels"][1] == [8, -100, -100]


@pytest.mark.parametrize("form", [list, np.array, pa.array, iter])
def test_a_pad_id_reaches_only_tokens(form):
    ones = [[1, 1, 1], [1]]
    names = ["attention_mask", "token_type_ids", "special_tokens_mask", "loss_mask", "position_ids"]
    columns = dict.fromkeys(names, ones) | {"input_ids": IDS, "decoder_input_ids": [[2], [3, 4]]}
    columns |= {"scores": [[0.5], [0.5, 0.5]]}
    batch = collated({"default": 9}, **{name: map(form, rows) for name, rows in columns.items()})
    assert {name: rows[1] for name, rows in batch.items() if name in [*names, "input_ids"]} == {
        "input_ids": [8, 9, 9],
        "attention_mask": [1, 0, 0],
        "token_type_ids": [1, 0, 0],
        "special_tokens_mask": [1, 1, 1],
        "loss_mask": [1, 0, 0],
        "position_ids": [1, 0, 0],
    }
    assert batch["decoder_input_ids"][0] == [2, 9] and batch["scores"][0] == [0.5, 0]


@pytest.mark.parametrize("null", [None, float("nan")])
def test_followers_take_the_main_fields_own_options_even_where_they_are_null(null):
    own = {"input_ids": {"pad_side": "left", "cut_side": "left", "max_width": 2}}
    columns = {"attention_mask": [null, [1]], "labels": [null, [2]], "tags": [[1, 2, 3], [4]]}
    assert collated({"fields": own}, input_ids=IDS, **columns) == {
        "input_ids": [[6, 7], [0, 8]],
        "attention_mask": [[1, 1], [0, 1]],
        "labels": [[-100, -100], [-100, 2]],
        "tags": [[2, 3], [0, 4]],
        "position_ids": [[0, 1], [0, 0]],
    }
    assert collated({}, input_ids=IDS, attention_mask=[None, None]) == collated({}, input_ids=IDS)


def test_a_second_sequence_leads_its_own_mask():
    options = {"fields": {"decoder_input_ids": {"pad_side": "left"}}, "width_multiple": 4}
    decoders = {"decoder_input_ids": [[1], [2, 3]], "decoder_attention_mask": [[1], None]}
    batch = collated(options, input_ids=IDS, labels=[[1], [2, 3]], **decoders)
    assert batch["decoder_attention_mask"] == [[0, 1], [1, 1]]
    assert batch["labels"] == [[1, -100], [2, 3]] and batch["attention_mask"][1] == [1, 0, 0, 0]


def test_a_shape_reaches_followers_of_any_rank():
    pairs = [[[1, 2], [3, 4], [5, 6]], [[7, 8]]]
    batch = collated({"shape": (3, 2)}, input_ids=IDS, pairs=pairs, vector=[[1.0] * 5] * 2)
    assert batch["pairs"] == [[[1, 2], [3, 4]], [[7, 8], [0, 0]], [[0, 0], [0, 0]]]
    assert np.shape(batch["vector"]) == (2, 5)


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({}, {"tokens": IDS, "labels": [[1], [1, 1]]}),
        ({}, {"input_values": IDS, "speaker": [[0.5] * 4] * 2, "labels": [[1], [1, 1]]}),
        ({}, {"tokens": IDS, "tags": IDS, "pixel_values": np.ones((2, 3, 2, 2))}),
        ({}, {"text": IDS, "other": [[1], [1]], "attention_mask": [[1, 1, 1], [1]]}),
        ({"main": "source"}, {"source": IDS, "target": [[1], [1, 1]]}),
        ({"masks": {"source": "attention_mask"}}, {"source": IDS, "target": [[1], [1, 1]]}),
    ],
)
def test_the_order_of_keys_does_not_choose_the_main_field(options, columns):
    for order in permutations(columns):
        batch = collated(options | {"width_multiple": 2}, **{it: columns[it] for it in order})
        assert batch["attention_mask"] == [[1, 1, 1, 0], [1, 0, 0, 0]]
        assert list(batch)[: len(order)] == list(order)


def test_images_get_no_mask():
    assert list(collated({}, pixel_values=np.ones((2, 3, 2, 2)), labels=IDS)) == [
        "pixel_values",
        "labels",
    ]


@pytest.mark.parametrize("count", [1, 2])
def test_shared_options_leave_vectors_and_images_alone(count):
    samples = samples_of(
        input_ids=[range(200), range(7)],
        embedding=np.full((2, 384), 0.5),
        image=[np.ones((3, 5, 6)), np.ones((3, 4, 6))],
    )
    options = {"max_width": 128, "width_multiple": 8, "pad_side": "left", "dtype": "int32"}
    batch = Collate(default=7, **options)(samples[:count])
    assert batch["input_ids"].shape == (count, 128) and batch["input_ids"].dtype == "int32"
    assert batch["embedding"].tolist() == [[0.5] * 384] * count
    assert batch["image"].shape == (count, 3, 5, 6) and batch["image"].sum() == [90, 162][count - 1]


@pytest.mark.parametrize("name", ["offset_mapping", "boxes"])
@pytest.mark.parametrize(
    "form", [list, np.array, lambda it: list(map(tuple, it)), lambda it: map(iter, it)]
)
def test_options_act_on_the_tokens_of_a_list_of_pairs(name, form):
    pairs = [[[1, 2], [3, 4], [5, 6]], [[7, 8]]]

    def padded(count, **options):
        return collated(options, input_ids=IDS[:count], **{name: map(form, pairs[:count])})[name]

    assert padded(2, pad_side="left")[1] == [[0, 0], [0, 0], [7, 8]]
    assert padded(2, max_width=1) == [[[1, 2]], [[7, 8]]]
    assert padded(1, max_width=2, cut_side="left") == [[[3, 4], [5, 6]]]
    assert padded(1, width_multiple=4) == [[*pairs[0], [0, 0]]]


def test_items_of_different_sizes_follow_too():
    letters = [[[1], [2, 3], [4]], [[5]]]
    assert collated({"pad_side": "left"}, input_ids=IDS, letters=letters)["letters"] == [
        [[1, 0], [2, 3], [4, 0]],
        [[0, 0], [0, 0], [5, 0]],
    ]


SPECTROGRAMS = [np.ones((80, 120)), np.ones((80, 30))]


@pytest.mark.parametrize("rows", [SPECTROGRAMS, SPECTROGRAMS[:1], SPECTROGRAMS[:1] * 2])
def test_the_axis_never_depends_on_the_batch(rows):
    def shape(rows, masks=False, **options):
        samples = [
            {"x": row} | ({"attention_mask": [1] * masks(row)} if masks else {}) for row in rows
        ]
        return Collate(max_width=50, **options)(samples)["x"].shape[1:]

    steps = [row.T for row in rows]
    assert shape(rows, ragged_rank=2) == shape(rows, lambda row: row.shape[1]) == (80, 50)
    assert shape(steps, ragged_rank=1) == shape(steps, len) == (50, 80)
    for unsaid in [rows, steps, [row.tolist() for row in rows]]:
        with pytest.raises(ValueError, match="field 'x': its rows have 2 axes, .*ragged_rank=2"):
            shape(unsaid)


@pytest.mark.parametrize("count", [1, 2])
def test_tokens_run_along_their_last_axis(count):
    ones = [np.array([row]) for row in IDS[:count]]
    batch = collated({"max_width": 2}, input_ids=ones, labels=ones)
    assert batch["labels"] == [[[5, 6]], [[8, -100]]][:count]
    assert batch["attention_mask"] == [[[1, 1]], [[1, 0]]][:count]
    choices = [[[1, 2, 3], [4]], [[5], [6]]][:count]
    batch = collated({"max_width": 2}, input_ids=choices, token_type_ids=choices)
    assert batch["token_type_ids"] == [[[1, 2], [4, 0]], [[5, 0], [6, 0]]][:count]


def test_left_padding_brings_positions():
    def positions(options, **columns):
        return collated({"pad_side": "left"} | options, input_ids=IDS, **columns)["position_ids"]

    assert positions({}) == [[0, 1, 2], [0, 0, 0]]
    assert positions({"first_position": 2}) == [[2, 3, 4], [1, 1, 2]]
    assert positions({"first_position": 2, "pad_side": "right"}) == [[2, 3, 4], [2, 1, 1]]
    assert positions({"first_position": 1}, attention_mask=[[0, 1, 1], [1]])[0] == [0, 1, 2]
    assert positions({}, position_ids=[None, [9]]) == [[0, 1, 2], [0, 0, 9]]
    pairs = [np.tri(3), np.tri(1)]
    assert positions({"first_position": 1, "pad_side": "right"}, attention_mask=pairs)[1] == [
        1,
        0,
        0,
    ]
    assert "position_ids" not in collated({}, input_ids=IDS)


def test_left_padding_hides_only_a_label_that_would_be_predicted_from_padding():
    def labels(rows, **options):
        ids = [[5, 6, 7], [8, 9]]
        return collated({"pad_side": "left", **options}, input_ids=ids, labels=rows)["labels"][1]

    assert labels([[-100, 6, 7], [8, 9]]) == [-100, -100, 9]
    assert labels([[5, 6, 7], [8, 9]], keep_first_label=True) == [-100, 8, 9]
    tags, shifted = [[0, 1, 0], [1, 0]], [[6, 7, 2], [9, 2]]
    assert labels(tags) == [-100, 1, 0] and labels(shifted) == [-100, 9, 2]


def test_a_field_that_is_as_long_by_chance_is_refused_until_it_is_named():
    columns = {"input_ids": [[5, 6, 7]], "extra": [[0.5, 1.5, 2.5]]}
    with pytest.raises(
        ValueError, match="field 'extra': it has 3 items, .* chance.*'max_width': None"
    ):
        collated({"max_width": 2}, **columns)
    assert collated({"fields": {"extra": {"max_width": 1}}}, **columns)["extra"] == [[0.5]]
    assert collated({"max_width": 3}, **columns)["extra"] == [[0.5, 1.5, 2.5]]
    for own, expected in [(0.0, [0.5, 1.5]), ({"max_width": None}, [0.5, 1.5, 2.5])]:
        assert collated({"max_width": 2, "fields": {"extra": own}}, **columns)["extra"] == [
            expected
        ]


LEFT = {"pad_side": "left"}
SQUARES = [np.ones((3, 3), int), np.ones((1, 1), int)]


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({}, {"attention_mask": [[1, 1, 1], [1, 1]]}, "row 1 has 2 items in 'attention_mask', but 1"),
        ({"max_width": 1}, {"token_type_ids": [[0], [0]]}, "row 0 has 1 items in 'token_type_ids'"),
        (LEFT, {"labels": [[1, 2, 3], [1, 2]]}, "row 1 has 2 items in 'labels', .* others line up"),
        (LEFT, {"attention_mask": SQUARES}, "'attention_mask': it runs along 'input_ids' on two axes"),
        (LEFT, {"edges": SQUARES}, "'edges': it runs along 'input_ids' on two axes"),
        ({"width_multiple": 8}, {"input_ids": IDS[:1], "image": np.ones((1, 3, 5, 5))}, "'image'.*chance"),
        ({"fields": {"attention_mask": LEFT}}, {"attention_mask": IDS}, "another width or side"),
        ({"fields": {"position_ids": {"max_width": 2}}}, {"position_ids": IDS}, "another width"),
        ({"fields": {"x": {"max_width": 2}}}, {"x": SPECTROGRAMS}, "'x': its rows have 2 axes"),
        ({"main": "id"}, {"id": ["a", "b"]}, "'id' has no rows"),
        ({"main": "text"}, {}, "no sample has the field 'text'"),
    ],
)  # fmt: skip
def test_what_does_not_line_up_is_refused(options, columns, message):
    with pytest.raises(ValueError, match=message):
        collated(options, **{"input_ids": IDS} | columns)


def test_two_sequences_need_a_main_one_only_if_something_depends_on_it():
    columns = {"target": [[1], [1, 1]], "source": IDS}
    for options in [{}, {"masks": {}, "max_width": 2}]:
        with pytest.raises(ValueError, match="in 'target', but 3 in 'source', .* main='source'"):
            collated(options, **columns)
    batch = collated({"masks": {"source": "a", "target": "b"}}, **columns)
    assert batch["a"] == [[1, 1, 1], [1, 0, 0]] and batch["b"] == [[1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pad_side": "lefty"}, "lefty"),
        ({"cut_side": "up", "packed": True}, "up"),
        ({"max_width": -1}, "max_width is -1"),
        ({"max_width": 100, "width_multiple": 8}, "multiple"),
        ({"width_multiple": 0}, "width_multiple"),
        ({"ragged_rank": 0}, "ragged_rank"),
        ({"dtype": "int65"}, "int65"),
        ({"dtype": "uint8", "default": -1}, "default is -1"),
        ({"shape": "wide"}, "shape"),
        ({"null_items": "skip"}, "skip"),
        ({"framework": "jax"}, "numpy or torch"),
        ({"fields": {"labels": {"pad_side": "lefty"}}}, "field 'labels': .*lefty"),
        ({"packed": "yes"}, "packed is 'yes'"),
        ({"first_position": -1}, "first_position is -1"),
        ({"masks": {"a": "m", "b": "m"}}, "'m' twice"),
    ],
)
def test_a_bad_option_is_refused_when_the_collator_is_made(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Collate(**options)
