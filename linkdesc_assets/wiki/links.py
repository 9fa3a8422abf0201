"""Links: those to articles are marked, the others leave their words or nothing."""

import re
from collections.abc import Iterable

from linkdesc_assets.wiki.languages import Language
from linkdesc_assets.wiki.markup import ANCHOR, END, GAP, LINK, SEAM, Pass, any_name, nested, rewrite

_EXTERNAL = r"\[(?i:https?://|ftps?://|//|mailto:|irc://|news:)"
_CAPTION = rf"[^\[\]]++ | {_EXTERNAL}[^\[\]\n]*+\] | \[[^\[\]\n]*+\](?=\]\]|[^\]]) | \[(?!\[) | \](?!\])"
_TARGET = rf"[^\[\]{{}}<>|\n{GAP}]"
_WORDS = r"(?:[^\[\]\n]++|\[[^\[\]\n]*+\](?=\]\]|[^\]])|\[(?!\[)|\](?!\]))*+"

unwrap_external = rewrite(
    rf"{_EXTERNAL}[^\s\[\]]*+ [ ]*+ ((?:[^\[\]\n]++|\[\[[^\[\]\n]*+\]\]|(?!{_EXTERNAL})\[[^\[\]\n]*+\])++)? \]",
    f"${{1:+{SEAM}$1{SEAM}:{GAP}}}",
)


def _prefix(names: Iterable[str]) -> str:
    literals = (re.escape(name).replace("\\ ", " ") for name in sorted(names))
    return rf"(?=[^\[\]|:\n]{{1,80}}+:){any_name(literals)}[ _]*+:"


def hidden_link_remover(language: Language) -> Pass:
    """A pass that removes images with their captions, categories and links to other languages."""
    link = nested(r"\[\[", _CAPTION, r"\]\]", depth=4)
    return rewrite(rf"(?=\[\[[ _]*+{_prefix(language.hidden_prefixes)}) (?:{link}|\[\[.*+)", GAP)


def link_marker(language: Language) -> Pass:
    """A pass that marks each link to an article, with its trail in the anchor, and leaves the words of other links."""
    trail = f"[{language.trail}]*+" if language.trail else ""
    return rewrite(
        rf"""\[\[ [ ]*+ :?+
        (?: (?![ _]*+(?:\#|{_prefix(language.other_prefixes)})) (?={_TARGET}++[|\]]) () )?+  # 1: leads to an article
        ([^\[\]|\n]*+) (?: \| (?:(?=\]\])|({_WORDS})) )?+ \]\] ({trail})""",
        f"${{1:+{LINK}$2{ANCHOR}}}${{3:-$2}}$4${{1:+{END}}}",
        unicode=True,
    )
