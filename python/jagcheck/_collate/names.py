"""What the usual names of a batch's fields mean. They are those of transformers."""

import functools

TOKENS, MASK, POSITIONS, LABELS = "input_ids", "attention_mask", "position_ids", "labels"
OTHER_LABELS = ("label", "label_ids")
# Any other mask, such as "loss_mask".
FLAGS = "mask"

# Where there are no tokens, a model's main input often has one of these names.
WAVEFORM, EMBEDDINGS = "input_values", "inputs_embeds"
OTHER_INPUTS = (WAVEFORM, EMBEDDINGS, "input_features")
IMAGES = "pixel_values"

# What PyTorch's losses ignore.
IGNORED_LABEL = -100

# These have an item for each token. Each has a padding of its own, whatever the tokens' is.
PER_TOKEN = {
    MASK: 0,
    POSITIONS: 0,
    "token_type_ids": 0,
    "offset_mapping": 0,
    "special_tokens_mask": 1,
}


@functools.lru_cache(256)
def role_of(name: object) -> str | None:
    """The usual name whose words are within this one, such as "labels" in "chosen_labels"."""
    if name in OTHER_LABELS:
        return LABELS
    words = f"_{name}_"
    for role in (*PER_TOKEN, FLAGS, TOKENS, LABELS, IMAGES):
        if f"_{role}_" in words:
            return role
    return None
