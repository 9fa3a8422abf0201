"""The nouns of an English sentence: each word's commonest tag in Brill's lexicon, corrected by its neighbours.

A doubtful noun is left out. TextBlob's own context rules are not used, since they break as many tags as they mend.
"""

from typing import NamedTuple

import regex
from textblob.en import lexicon, parser

_WORD = regex.compile(r"o'clock|\w+(?=n't)|n't|'(?:s|m|d|ll|re|ve)\b|\w+(?:-\w+)*|\S")
_ENDING = regex.compile(r"(?<=...)ing$|(?<=..)(es|e|(?<!s)s)$")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Tatoeba's stock characters would swamp the other nouns.
_STOCK_NAMES = _words("tom mary john sami layla fadil ziri rima yanni mennad")
_NOT_NOUNS = _words("""anybody anyone anything everybody everyone everything nobody none nothing somebody someone
    something whomever mine others ones lot lots bit today tomorrow tonight yesterday o'clock mr mrs ms dr ok okay""")
_DETERMINERS = _words("a an the my your his our their its every")
_OBJECTS = _DETERMINERS | _words("me you him her it us them this these those myself yourself himself herself")
_SUBJECTS = _words("i he she we they please nobody everybody everyone someone somebody")
_GOING = _words("go goes went gone come comes came back way")
_ONLY_AFTER_DETERMINER = _words("back front fun kind right sort")


class Word(NamedTuple):
    start: int
    end: int
    is_noun: bool


def english_words(sentence: str) -> list[Word]:
    """Return the words and marks of the sentence. A name of several words is one."""
    found = list(_WORD.finditer(sentence.replace("’", "'")))
    texts = [match[0] for match in found]
    tags = [tag for _, tag in parser.find_tags([_uncapitalized(texts, index) for index in range(len(texts))])]
    lowered = [text.lower() for text in texts]
    words: list[Word] = []
    for index, match in enumerate(found):
        is_noun = _is_noun(lowered, tags, index)
        continues = is_noun and index and words[-1].is_noun and tags[index][:3] == tags[index - 1][:3] == "NNP"
        words.append(Word(words.pop().start if continues else match.start(), match.end(), is_noun))
    return words


def _uncapitalized(texts: list[str], index: int) -> str:
    """Return the word to look up. A capital that starts a sentence is no sign of a name."""
    text = texts[index]
    opens = index == 0 or texts[index - 1] in '.!?"“'
    return text.lower() if opens and text != "New" and text.lower() in lexicon else text


def _is_noun(words: list[str], tags: list[str], index: int) -> bool:
    word, tag = words[index], tags[index]
    if len(word) < 2 or not word[0].isalpha() or word in _NOT_NOUNS or word in _STOCK_NAMES:
        return False
    earlier = [(words[at], tags[at]) for at in range(max(index - 4, 0), index) if tags[at] != "RB"]
    (second, _), (before, before_tag) = [("", "."), ("", "."), *earlier][-2:]
    after, after_tag = (words[index + 1], tags[index + 1]) if index + 1 < len(words) else ("", ".")
    if before in _DETERMINERS:
        return tag.startswith("NN") or (tag in ("VB", "VBP", "VBZ") and not after_tag.startswith("NN"))
    if tag not in ("NN", "NNS"):
        return tag.startswith("NNP")
    if word in _ONLY_AFTER_DETERMINER or before_tag == "MD" or before in _SUBJECTS:
        return False
    if not _may_be_verb(word) or before_tag.startswith("JJ"):
        return True
    is_verb = (
        word.endswith("ing")
        or before_tag in ("NN", "NNS", "NNP", "PRP", "WP", "WDT")
        or (before == "to" and tag == "NN" and second not in _GOING)
        or (before in ("do", "does", "did") and words[index - 1] in ("n't", "not"))
        or (second, before) == ("let", "'s")
        or (after in _OBJECTS and not before_tag.startswith(("VB", "IN", "DT")))
    )
    return not is_verb


def _may_be_verb(word: str) -> bool:
    """Return whether the lexicon has another of the forms that it would have as a verb."""
    stem = _ENDING.sub("", word)
    forms = {stem + doubled + ending for doubled in ("", stem[-1]) for ending in ("ing", "ed")} - {word}
    return any(form in lexicon for form in forms) or lexicon.get(stem, "").startswith("VB")
