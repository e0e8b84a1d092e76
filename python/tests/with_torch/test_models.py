"""A batch, given to a model as it is, has the loss of its examples taken alone."""

import pytest

from jagcheck import Collate

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

# .ci/run downloads it first, since tests reach no network.
PRETRAINED = "distilbert/distilgpt2"
TEXTS = [
    "A ragged tensor is a nested list whose rows differ in length, such as a batch of sentences.",
    "Pad the short ones.",
    "The weather in the mountains changes quickly in the spring.",
    "Yes, please",
]
TINY = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
# Large weights make a wrong position or a stray key show in the loss.
TINY |= {"num_attention_heads": 2, "initializer_range": 0.5}
ROWS = [list(range(3, 20)), [9, 4], list(range(40, 30, -1)), [7, 7, 7]]


@pytest.fixture(scope="module", params=["distilgpt2", "llama"])
def language_model(request):
    if request.param == "llama":
        torch.manual_seed(0)
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**TINY))
        return model.eval().double(), [{"input_ids": row} for row in ROWS]
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(PRETRAINED, local_files_only=True)
        model = transformers.AutoModelForCausalLM.from_pretrained(PRETRAINED, local_files_only=True)
    except OSError:
        pytest.skip(f"{PRETRAINED} has not been downloaded")
    return model.eval().double(), [dict(tokenizer(text)) for text in TEXTS]


@torch.no_grad()
def loss_alone(model, samples):
    rows = [torch.tensor([sample["input_ids"]]) for sample in samples]
    total = sum(model(row, labels=row).loss * (row.numel() - 1) for row in rows)
    return total.item() / sum(row.numel() - 1 for row in rows)


@torch.no_grad()
def loss_of(model, samples, **options):
    samples = [sample | {"labels": sample["input_ids"]} for sample in samples]
    return model(**Collate(framework="torch", **options)(samples)).loss.item()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"default": 1, "width_multiple": 8},
        {"pad_side": "left"},
        {"pad_side": "left", "width_multiple": 8},
        {"packed": "transformers"},
    ],
    ids=str,
)
def test_each_form_gives_the_loss_of_the_examples_alone(language_model, options):
    expected = loss_alone(*language_model)
    assert loss_of(*language_model, **options) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("options", [{"pad_side": "left"}, {"packed": "transformers"}], ids=str)
def test_a_first_label_that_is_kept_changes_the_loss(language_model, options):
    loss = loss_of(*language_model, keep_first_label=True, **options)
    assert loss != pytest.approx(loss_alone(*language_model), rel=1e-3)


@pytest.mark.parametrize("name", ["attention_mask", "position_ids"])
def test_documents_within_a_sample_stay_apart(language_model, name):
    model, samples = language_model

    def joined(pair):
        rows = [sample["input_ids"] for sample in pair]
        places = [(number + 1, at) for number, row in enumerate(rows) for at in range(len(row))]
        marks = [place[name == "position_ids"] for place in places]
        return {"input_ids": torch.tensor([rows[0] + rows[1]]), name: torch.tensor([marks])}

    loss = loss_of(model, [joined(samples[:2]), joined(samples[2:])], packed="transformers")
    assert loss == pytest.approx(loss_alone(model, samples), rel=1e-5)


@torch.no_grad()
def test_roberta_counts_positions_from_2():
    torch.manual_seed(0)
    model = transformers.RobertaModel(transformers.RobertaConfig(type_vocab_size=1, **TINY))
    model = model.eval().double()
    samples = [{"input_ids": row, "token_type_ids": [0] * len(row)} for row in ROWS]
    collate = Collate(default=1, pad_side="left", first_position=2, framework="torch")
    for row, states in zip(ROWS, model(**collate(samples)).last_hidden_state, strict=True):
        alone = model(torch.tensor([row])).last_hidden_state[0]
        torch.testing.assert_close(states[-len(row) :], alone)
