"""The last passes: leftover syntax, the punctuation around what was removed, and white space."""

from linkdesc_assets.wiki.markup import ANCHOR, END, GAP, LINK, SEAM, rewrite

_OPEN, _CLOSE = r"(?:\(|（)", r"(?:\)|）)"
_COMMA = r"(?:[,;]|，|；|、)"
_FILL = rf"(?:[ {GAP}]++|{_COMMA})"
_LINK = rf"{LINK}[^{ANCHOR}]*+{ANCHOR}[^{END}]{{1,40}}+{END}"
# What introduced something that is gone, such as `pronounced` or `Spanish pronunciation:`.
_LABEL = rf"(?:(?:{_LINK}|[^\n(),;:{LINK}{END}{GAP}]){{1,40}}+:|(?i:pronounced|prononcé|pronuncia|pronunciado))"

# Four apostrophes are one of the text and three for bold. So are three after an elided word: l'''Odyssée''.
drop_formatting = rewrite(
    r"""(')'''(?!') | '(?<=\b[dlDL]')''(?=[^'\n]++''(?!'))() | ''++ | __[A-Z_\x80-\xff]{3,40}+(?<=__)""",
    f"$1${{2:+'}}{SEAM}",
)
drop_broken_syntax = rewrite(r"\{\{++|\}\}++|\[\[++|\]\]++", "")

# Text that differs by script or region, as in -{zh-hans:a;zh-hant:b}-, shows its first form.
choose_variant = rewrite(
    r"""-\{ (?: [HT-]\|[^{}]*+ | (?:[A-Za-z]\|)?+ (?: \s*+[a-z]{2,3}(?:-[a-zA-Z]++)?:([^;{}]*+)[^{}]*+ | ([^{}]*+) ) ) \}-""",
    "$1$2",
)

plain_spaces = rewrite(
    rf"""( \t | \r | \xc2[\x85\xa0] | \xe2\x80[\x80-\x8a\xa8\xa9\xaf] )
       | {SEAM} | \xc2\xad | \xe2\x80[\x8b\x8e\x8f\xaa-\xae] | \xef\xbb\xbf  # invisible
    """,
    "${1:+ }",
)

_MENDING = (
    # White space and gaps move out of an anchor, and a link with no words goes.
    rewrite(
        rf"""{LINK}([^{ANCHOR}]*+){ANCHOR} (?![^ {GAP}{END}][^{END}]*+(?<![ {GAP}]))
            ([ {GAP}]*+) ((?:[ {GAP}]*+[^ {GAP}{END}]++)++)? ([ {GAP}]*+) {END}""",
        f"$2${{3:+{LINK}$1{ANCHOR}$3{END}}}$4",
    ),
    # Brackets lose what is left of their first items, and go when nothing else is in them.
    rewrite(
        rf"""({_OPEN}) (?: {_FILL}*+ {_LABEL} [ ]*+{GAP}[ {GAP}]*+ (?={_COMMA}|{_CLOSE}) )*+ (?: (?={_FILL}) {_FILL}*+
             | (?<={GAP}|[ ]) ) ({_CLOSE})?""",
        f"${{2:+{GAP}:$1}}",
    ),
    # A run of separators and gaps keeps its first separator, or none before a closing mark or at the start of a line.
    rewrite(
        rf"""(?={_FILL}) (?: (?=(?:[ ]++|{_COMMA})*+{GAP})
            (?: ^{_FILL}++(?:\.(?=[ \n]))? | {_FILL}++(?=\.(?![.\w])|{_CLOSE}|。|$)
              | [ {GAP}]*+({_COMMA}){_FILL}*?(?:([ ]){GAP}*+)?(?!{_FILL}) | ({_FILL}++) )
            | {_FILL}++(*SKIP)(*FAIL) )""",
        "$1$2$3",
    ),
    rewrite(f"{GAP}++", ""),
    rewrite(r"[ ](?: (?<=^[ ])[ ]*+ | [ ]*+$ | ([ ])++ )", "$1"),
    # A paragraph needs a letter.
    rewrite(rf"\n[^\n{LINK}A-Za-z\xc3-\xe1\xe3-\xff]*+(?=\n)", ""),
)


def mend(text: bytes) -> bytes:
    """Closes the gaps, so that no `()` or `, ,` shows where something was removed, and leaves single spaces."""
    for step in _MENDING:
        text = step(text)
    return text
