"""The lines of a page: headings and lists go, and what is left becomes one line for each paragraph."""

from collections.abc import Iterable
from functools import partial
from itertools import product

from linkdesc_assets.wiki.markup import GAP, SEAM, Pass, any_name, compile_pattern, rewrite

_INDENT = rf"[ \t{GAP}{SEAM}]*+"
_STOPS = [r"[.!?]", *"。．！？।؟۔։።"]
_CLOSERS = ["", r"[\x22)]", r"\x20»", *"”“’»«」』）״"]
_SENTENCE_END = "(?<={})".format("|".join(map("".join, product(_STOPS, _CLOSERS))))

# A list item or an indented line is prose when it is long, ends as a sentence does, and has none of the signs of a
# bibliography: italics, an address, an ISBN, a year set apart, or a template at its start.
drop_other_lines = rewrite(
    rf"""\n(?:
        (?: {_INDENT}[*\#:;][*\#:; \t]*+ | [ ](?!{_INDENT}[|!{{=])[ \t]*+ )
        (?: (?!{SEAM}*+{GAP}) (?=.{{80}}) (?!.*?(?:\(\d{{4}}\)[.,:]|\.[ ]\d{{4}}\.))
            ((?: [^\n'\[I{GAP}]++ | '''|'(?!') | \[\[|\[(?!http|//) | I(?!S[BS]N) | {GAP}{_INDENT}(?!$) )++)
            {_SENTENCE_END} {_INDENT} $
          | .*+
        )
      | {_INDENT} (?: [|!] | \{{\| ) .*+  # what is left of a broken table or template
      | {_INDENT} (?: == | =.*={_INDENT}$ | '''[^'\n]{{1,80}}+'''(?::|：)?{_INDENT}$ ) .*+  # a heading, or a bold line
      | -{{4,}}+
      | {_INDENT} (?<!\n) $  # a line that is now blank
    )""",
    "\n\n$1\n\n",
)
# A single line break is a space, except after full-width punctuation, which has its own.
join_lines = rewrite(
    rf"\n(?: (\n++) | (?<=(?:。|、|，|！|？|；)\n|(?:。|、|，|！|？|；){GAP}\n) | () )", "${1:+\n}${2:+ }"
)
_drop_items = rewrite(r"\n[*\#:;].*+", "\n")


def closing_list_remover(headings: Iterable[str]) -> Pass:
    """Return a pass that removes the list items under these headings. Paragraphs stay: "Sources" may be a river's."""
    section = compile_pattern(rf"\n==[ ]*+{any_name(headings)}[ {GAP}]*+== .*+ (?:\n(?!==[^=]).*+)*+")
    return partial(section.sub, lambda match: _drop_items(match[0]))
