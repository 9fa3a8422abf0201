"""The last passes: leftover syntax, the punctuation around what was removed, and white space."""

from linkdesc_assets.wiki.markup import ANCHOR, END, GAP, LINK, SEAM, rewrite

_OPEN, _CLOSE = r"(?:\(|（)", r"(?:\)|）)"
_OTHER_COMMA = "(?:，|；|、|،|؛)"
_COMMA = rf"(?:[,;]|{_OTHER_COMMA})"
_WIDE_STOP = "(?:。|！|？)"
_STOP = rf"(?:\.(?![.\w])|{_WIDE_STOP}|؟|۔|।|」|』|{_CLOSE})"
_FILL = rf"(?:[ {GAP}]++|{_COMMA}|・|／)"
_WIDE = r"[\xe3-\xe9][\x80-\xbf]{2}"  # kana, the common Chinese characters and their punctuation
_LINK = rf"{LINK}[^{ANCHOR}]*+{ANCHOR}[^{END}]{{1,40}}+{END}"
_LABEL_CHARACTER = rf"(?!{_OTHER_COMMA}|（|）|：|。)[^\n(),;:{LINK}{ANCHOR}{END}{GAP}][\x80-\xbf]*+"
# What introduced something that is gone, such as `pronounced` or `Spanish pronunciation:`.
_LABEL = rf"(?:(?:{_LINK}|{_LABEL_CHARACTER}){{1,40}}+(?::|：)|(?i:pronounced|prononcé|pronuncia|pronunciado))"
_LOST_ITEM = rf"{_LABEL} [ ]*+{GAP}[ {GAP}]*+ (?={_COMMA}|{_CLOSE})"
_IN_BRACKETS = rf"(?=(?:(?!{_OPEN}|{_CLOSE}).){{0,200}}+{_CLOSE})"
_DIRECTION_MARK = r"(?:\xe2\x80[\x8e\x8f\xaa-\xae]|\xe2\x81[\xa6-\xa9]|\xd8\x9c)"

# Direction marks go before any name is read. Beside a link or at the start of a line, they still part their neighbours.
drop_direction_marks = rewrite(
    rf"(?={_DIRECTION_MARK}|&[lr][rl]m;) ((?<=\]\]|\n))?+ (?:{_DIRECTION_MARK}|&lrm;|&rlm;)++ (?=(\[\[)|)",
    f"${{1:+{SEAM}}}${{2:+{SEAM}}}",
)

# Four apostrophes are one of the text and three for bold. After an elided word, as in l'''Odyssée'', three are one
# of the text and two for italics.
drop_formatting = rewrite(
    r"'(?: ('''(?!') | (?<=\b[dlDL]')''(?=[^'\n]++''(?!'))) | '++ ) | __[A-Z_\x80-\xff]{3,40}+(?<=__)",
    f"${{1:+'}}{SEAM}",
)
drop_broken_syntax = rewrite(rf"\{{\{{++ | \}}\}}++ | \[\[++(?:[^\[\]|\n{LINK}{END}]{{1,80}}+\|)? | \]\]++", "")

plain_spaces = rewrite(
    rf"""( [\t\f\r] | \xc2[\x85\xa0] | \xe2\x80[\x80-\x8a\xa8\xa9\xaf] | \xe3\x80\x80 )
       | {SEAM}++ | \xc2\xad | \xe2\x80\x8b | {_DIRECTION_MARK} | \xef\xbb\xbf  # invisible
    """,
    "${1:+ }",
)

# White space and gaps move out of an anchor, and a link with no words goes.
_trim_anchors = rewrite(
    rf"""{LINK}([^{ANCHOR}]*+){ANCHOR} (?![^ {GAP}{END}][^{END}]*+(?<![ {GAP}]))
        ([ {GAP}]*+) ((?:[ {GAP}]*+[^ {GAP}{END}]++)++)? ([ {GAP}]*+) {END}""",
    f"$2${{3:+{LINK}$1{ANCHOR}$3{END}}}$4",
)

# In order. They leave no `()` or `, ,` where something was removed, and single spaces.
MENDING = (
    _trim_anchors,
    # Quotation marks and square brackets go with what they held, and so does a label in a list of names.
    rewrite(
        rf"""(?:«|“|„|‘|\[|「|『|《|〈|【|〔) [ ]*+{GAP}{_FILL}*+ (?:»|”|“|’|\]|」|』|》|〉|】|〕)
            | "(?<=[ (]"){GAP}++"
            | ;[ ]{_LOST_ITEM} | {_OTHER_COMMA}[ ]?{_LOST_ITEM}{_IN_BRACKETS}""",
        GAP,
    ),
    # Round brackets lose what is left of their first items, and go when nothing else is in them.
    rewrite(
        rf"""({_OPEN}) (?: (?:{_FILL}*+{_LOST_ITEM})++ | (?=[ ]*+{GAP}|[ ]++(?:{_COMMA}|{_CLOSE})) )
            {_FILL}*+ ({_CLOSE})?""",
        f"${{2:+{GAP}:$1}}",
    ),
    _trim_anchors,
    rewrite(r"[ ]{2}[ ]*+", " "),
    # A gap moves in front of the space before it, which goes when punctuation follows, or in text without spaces.
    rewrite(
        rf"""[ ] (?=(?<={_WIDE}[ ]|{_WIDE}{END}[ ])()|) {GAP}[ {GAP}]*+
            (?: (?=,|{_OTHER_COMMA}|：|{_STOP}|$|(?<={GAP})[;:]|\1{_WIDE}) | () )""",
        f"{GAP}${{2:+ }}",
    ),
    # Of separators with only gaps between them the first stays, unless the sentence or the brackets end there.
    rewrite(
        rf"({_COMMA}) (?={GAP}) (?:[ {GAP}]++{_COMMA})*+ (?: [ {GAP}]*+(?={_STOP}|$) | () )",
        "${2:+$1}",
    ),
    # A sentence that is gone takes its full stop along, and a paragraph does not start with punctuation.
    rewrite(
        rf"""(\.){GAP}++\.(?=[ \n]) | ({_WIDE_STOP})(?:{GAP}[ {GAP}]*+(?:。|、|，))++
            | (\n)(?:{_FILL}|[.:](?=[ \n{GAP}])|。|：)++""",
        "$1$2$3",
    ),
    rewrite(f"{GAP}++", ""),
    rewrite(r"[ ][ \n](?: (?<=\n) | [ ]*+(?:\n|()) )", "${1:+ :\n}"),
    # A paragraph needs a letter.
    rewrite(rf"\n(?:[^\n{LINK}A-Za-z\xc3-\xe1\xe3-\xff]++|\xe3\x80|\xef\xbc[\x80-\xa0])*+(?=\n)", ""),
)
