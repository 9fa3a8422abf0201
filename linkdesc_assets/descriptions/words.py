"""Which of the teacher's tokens are English words worth showing."""

from collections import Counter
from collections.abc import Sequence

from tokenizers import Tokenizer

ENOUGH_ENGLISH = 300_000  # words
FUNCTION_WORDS = frozenset(
    """about above after again against all also although among and another any anyone anything are because been before
    being below between both but can could did does during each either else even ever every for from had has have her
    here hers him his how however into its just less many may might mine more most much must neither nor not now off one
    ones only other others our out over own same shall she should since some someone something such than that the their
    them then there these they this those though three through too two under until upon very was were what whatever when
    where whether which while who whom whose why will with within without would yet you your""".split()  # noqa: SIM905
)
# The prompts' own filler: "or any other thing" says nothing.
_EMPTY_WORDS = frozenset(["etc", "kind", "kinds", "similar", "sort", "stuff", "thing", "things"])
_NOT_PLURAL = frozenset(["alps", "arms", "economics", "goods", "means", "news", "physics", "politics", "species"])


def display_words(tokenizer: Tokenizer, ids: Sequence[int], english: Counter[str]) -> list[str | None]:
    """Return the word that each token shows as, or None. Case variants and plurals share a word.

    `english` counts the lower-cased words of some English text. Given enough of it, a word that it lacks is taken to be
    foreign or a fragment.
    """
    enough = english.total() >= ENOUGH_ENGLISH
    texts = [tokenizer.decode([token]).strip() for token in ids]
    words = [
        text.lower()
        if _is_word(text) and starts_word(tokenizer, token, text) and (english[text.lower()] or not enough)
        else None
        for token, text in zip(ids, texts, strict=True)
    ]
    commonest = {text.lower(): text for text in reversed(texts)}
    common_nouns = {text for text in commonest.values() if text.islower()}  # so that Mars is no plural
    folded = [word and _singular(word, common_nouns) for word in words]
    shown: dict[str | None, str | None] = {None: None}
    for word, text in zip(folded, texts, strict=True):  # commonest first, so "TV" stays and "FILM" does not
        if word and text.lower() == word:
            shown.setdefault(word, text if text[1:] != word[1:] else word.capitalize())
    return [shown.get(word, word and word.capitalize()) for word in folded]


def _is_word(text: str) -> bool:
    long_enough = len(text) > 2 or (len(text) == 2 and text.isupper())
    return text.isascii() and text.isalpha() and long_enough and text.lower() not in FUNCTION_WORDS | _EMPTY_WORDS


def starts_word(tokenizer: Tokenizer, token: int, text: str) -> bool:
    """Return whether the token gets a space before it when it is decoded after another."""
    return tokenizer.decode([token, token]).strip() == f"{text} {text}"


def _singular(word: str, known: set[str]) -> str:
    if word in known and word.endswith("s") and not word.endswith(("ss", "us", "is")) and word not in _NOT_PLURAL:
        sibilant = word.endswith(("ches", "shes", "sses", "xes"))
        for stem in (word[:-1], word.removesuffix("ies") + "y", word[:-2] if sibilant else ""):
            if stem in known:
                return stem
    return word
