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
# A pointer in round brackets to the article in another language, as in ([[:de:Webstuhl|de]]), is no prose.
drop_language_pointers = rewrite(
    r"\[\[: (?<=\(...|（...) ([a-z]{2,3}):[^\[\]|\n]*+\| (?:\1|[^\[\]|\n]{1,24}(?:語|语|文)版) \]\] (?=\)|）)", GAP
)


def namespace_prefix(names: Iterable[str]) -> str:
    """Return a pattern for any of these names and the colon after it."""
    literals = (re.escape(name).replace("\\ ", " ") for name in sorted(names))
    return rf"(?=[^\[\]|:\n]{{1,80}}+:){any_name(literals)}[ _]*+:"


def hidden_link_remover(language: Language) -> Pass:
    """Return a pass that removes images with their captions, categories and links to other languages."""
    link = nested(r"\[\[", _CAPTION, r"\]\]", depth=4)
    return rewrite(rf"(?=\[\[[ _]*+{namespace_prefix(language.hidden_prefixes)}) (?:{link}|\[\[.*+)", GAP)


def link_marker(language: Language) -> Pass:
    """Return a pass that marks each link to an article, and leaves the words of other links.

    The letters that the language joins to a link, before it and after it, become part of the anchor.
    """
    prefix = f"(?<![{language.link_prefix}])[{language.link_prefix}]++|" if language.link_prefix else ""
    trail = f"[{language.trail}]*+" if language.trail else ""
    elsewhere = rf"[ _]*+(?:\#|{namespace_prefix(language.other_prefixes)})"
    return rewrite(
        rf"""({prefix}) \[\[ [ ]*+ :?+
        (?: (?!{elsewhere}) (?={_TARGET}++[|\]]) () )?+  # 2: leads to an article
        ([^\[\]|\n]*+) (?: \| (?:(?=\]\])|({_WORDS})) )?+ \]\] ({trail})""",
        f"${{2:+{LINK}$3{ANCHOR}}}$1${{4:-$3}}$5${{2:+{END}}}",
        unicode=True,
    )
