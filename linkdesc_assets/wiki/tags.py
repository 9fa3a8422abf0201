"""Comments, extension tags and HTML."""

import re

from linkdesc_assets.wiki.markup import GAP, SEAM, nested, rewrite

# Tags whose content is not prose.
_OPAQUE = """ref|references|gallery|math|chem|ce|timeline|imagemap|score|hiero|source|syntaxhighlight|pre|graph
    |mapframe|maplink|templatedata|templatestyles|includeonly|inputbox|categorytree|indicator|style|script|rt|rp"""
_BLOCK = "p|div|center|blockquote|hr|ul|ol|li|dl|dt|dd|table|tbody|thead|caption|tr|td|th|h[1-6]"
_INLINE = """a|abbr|b|bdi|bdo|big|cite|code|data|del|dfn|em|font|i|ins|kbd|mark|noinclude|nowiki|onlyinclude|poem|q|rb
    |ruby|s|samp|section|small|span|strike|strong|sub|sup|time|tt|u|var|wbr"""
_ATTRIBUTES = r"(?=[\s/>])[^<>]*+>"
_NOWIKI = r"<(?i:nowiki)\s*+>((?:[^<]++|<(?!/?(?i:nowiki)\s*+>))*+)</(?i:nowiki)\s*+>"
_LITERAL = re.compile(_NOWIKI.encode())
_SYNTAX = re.compile(rb"&#?\w+;|([][{}<>|'=*#:;!_-])")

_drop_opaque = rewrite(
    rf"""<(?:
        (!--) (?:[^-]++|-(?!->))*+ (?:-->)?
      | {_NOWIKI[1:]} (*SKIP)(*FAIL)
      | (?i:math|chem|ce)> ([\w .,+=()/-]{{1,40}}+) </(?i:math|chem|ce)>  # a formula that reads as plain text
      | (?i:({_OPAQUE})) (?=[\s/>]) (?:[^<>]++)? >
        (?: (?<=/>)
          | (?:[^<]++|<(?!/?(?i:\4)[\s>])|<(?i:\4)\s[^<>]*+(?<=/)>)*+ </(?i:\4)\s*+>
          | [^<\n]*+  # never closed
        )
    )""",
    f"${{4:+{GAP}:$3}}",
)
_drop_comment_lines = rewrite(r"\n[ \t]*+<!--(?:[^<-]++|-(?!->)|<(?!!--))*+-->[ \t]*+(?=\n)", "")

drop_html_tables = rewrite(
    nested(r"<(?i:table)\b", r"[^<]++|<(?!/?(?i:table)\b)", r"</(?i:table)\s*+>", depth=6), "\n\n"
)
break_at_blocks = rewrite(rf"<(?: (?i:h[1-6])>[^<\n]*+</(?i:h[1-6])> | /?(?i:{_BLOCK}){_ATTRIBUTES} ) [ \t]*+", "\n\n")
drop_inline_tags = rewrite(rf"</?(?i:(br)|{_INLINE}|{_OPAQUE}){_ATTRIBUTES}", f"${{1:+ :{SEAM}}}")


def drop_opaque(text: bytes) -> bytes:
    """Removes comments, references and the like, and escapes the inside of <nowiki>. These come before all other markup."""
    return _LITERAL.sub(_escape, _drop_opaque(_drop_comment_lines(text)))


def _escape(literal: re.Match[bytes]) -> bytes:
    escaped = _SYNTAX.sub(lambda match: b"&#%d;" % match[1][0] if match[1] else match[0], literal[1])
    return SEAM.encode() + escaped + SEAM.encode()
