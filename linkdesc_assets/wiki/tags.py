"""Comments, extension tags and HTML."""

import re

from linkdesc_assets.wiki.formulas import plain_formula
from linkdesc_assets.wiki.markup import GAP, SEAM, nested, rewrite

# Tags whose content is not prose.
_OPAQUE = """ref|references|gallery|math|chem|ce|timeline|imagemap|score|hiero|source|syntaxhighlight|pre|graph
    |mapframe|maplink|templatedata|templatestyles|includeonly|inputbox|categorytree|indicator|style|script|rt|rp"""
_BLOCK = "p|div|center|blockquote|hr|ul|ol|li|dl|dt|dd|table|tbody|thead|caption|tr|td|th|h[1-6]"
_INLINE = """a|abbr|b|bdi|bdo|big|cite|code|data|del|dfn|em|font|i|ins|kbd|mark|noinclude|nowiki|onlyinclude|poem|q|rb
    |ruby|s|samp|section|small|span|strike|strong|sub|sup|time|tt|u|var|wbr"""
_ATTRIBUTES = r"(?=[\s/>])[^<>]*+>"
_NOWIKI = r"(?i:nowiki)\s*+>((?:[^<]++|<(?!/?(?i:nowiki)\s*+>))*+)</(?i:nowiki)\s*+>"
_FORMULA = r"(?:math|chem|ce)(?:[ ]display=.?inline.?)?>([^<\n]{1,120}+)</(?:math|chem|ce)>"
_LITERAL = re.compile(f"<(?:{_NOWIKI}|{_FORMULA})".encode())
_SYNTAX = re.compile(rb"&#?\w+;|([][{}<>|'=*#:;!_-])")

_drop_comment_lines = rewrite(r"\n[ \t]*+<!--(?:[^<-]++|-(?!->)|<(?!!--))*+-->[ \t]*+(?=\n)", "")
_drop_opaque = rewrite(
    rf"""<(?:
        !-- (?:[^-]++|-(?!->))*+ (?:-->)?
      | (?:{_NOWIKI}|{_FORMULA}) (*SKIP)(*FAIL)
      | (?i:({_OPAQUE})) {_ATTRIBUTES}
        (?: (?<=/>)
          | (?:[^<]++|<(?!/?(?i:\3)[\s>])|<(?i:\3)\s[^<>]*+(?<=/)>)*+ </(?i:\3)\s*+>
          | [^<\n]*+  # never closed
        )
      | (ref) [ ]++name[ ]*+=[ ]*+ (?:"[^"<\n]*+"|"?\w*+) [ ]*+/?  # lacks its >
    )""",
    f"${{3:+{GAP}}}${{4:+{GAP}}}",
)

drop_html_tables = rewrite(
    nested(r"<(?i:table)\b", r"[^<]++|<(?!/?(?i:table)\b)", r"</(?i:table)\s*+>", depth=6), "\n\n"
)
break_at_blocks = rewrite(
    rf"<(?: (?i:h[1-6])>[^<\n]*+</(?i:h[1-6])> | /?(?i:{_BLOCK}){_ATTRIBUTES} ) [ \t]*+",
    "\n\n",
)
# A line break is a space, and the exponent of a number keeps a sign of being one.
drop_inline_tags = rewrite(
    rf"< (?: (?<=\d<)(sup)>(?=(?:-|−|&minus;)?\d) | /?(?i:(br)|{_INLINE}|{_OPAQUE}){_ATTRIBUTES} )",
    f"{SEAM}${{1:+^}}${{2:+ }}",
)


def drop_opaque(text: bytes) -> bytes:
    """Return the text without comments, references and the like, and with <nowiki> and formulas escaped.

    These outrank all other markup.
    """
    return _LITERAL.sub(_escape, _drop_opaque(_drop_comment_lines(text)))


def _escape(literal: re.Match[bytes]) -> bytes:
    text = (plain_formula(literal[2].decode()) or GAP).encode() if literal[2] else literal[1]
    escaped = _SYNTAX.sub(lambda match: b"&#%d;" % match[1][0] if match[1] else match[0], text)
    return SEAM.encode() + escaped + SEAM.encode()
