from collections import Counter

from transformers import XLMRobertaTokenizer

from linkdesc_assets.descriptions.words import ENOUGH_ENGLISH, display_words

SHOWN = {
    "▁city": "City",
    "▁cities": "City",
    "▁CITY": "City",
    "▁TV": "TV",
    "▁Mars": "Mars",
    "▁mars": "Mars",
    "▁mar": "Mar",
    "▁stad": "Stad",
    "ism": None,
    "▁the": None,
    "▁1990": None,
    "▁,": None,
    "<s>": None,
}


def test_tokens_show_as_whole_english_words():
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", "a", "<mask>", *list(SHOWN)[:-1]]
    tokenizer = XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces]).backend_tokenizer
    ids = [tokenizer.token_to_id(token) for token in SHOWN]
    assert display_words(tokenizer, ids, Counter()) == list(SHOWN.values())
    english = Counter(city=ENOUGH_ENGLISH, cities=1, tv=1, mars=1, mar=1)
    assert display_words(tokenizer, ids, english) == list((SHOWN | {"▁stad": None}).values())
