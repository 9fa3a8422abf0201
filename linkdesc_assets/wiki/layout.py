"""The lines of a page: tables, headings and lists go, and what is left becomes one line for each paragraph."""

from linkdesc_assets.wiki.markup import GAP, SEAM, nested, rewrite

_INDENT = rf"[ \t{GAP}{SEAM}]*+"
_TABLE_START = rf"\n[ \t:{GAP}]*+\{{\|"
_TABLE_END = rf"\n{_INDENT}\|\}}"
_SENTENCE_END = r"(?<=[.!?]|[.!?][\x22)]|。|।|؟|۔)"

drop_tables = rewrite(nested(_TABLE_START, rf".++|(?!{_TABLE_START}|{_TABLE_END})\n", _TABLE_END, depth=6), "\n\n")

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
      | {_INDENT} (?: == | =.*={_INDENT}$ | '''[^'\n]{{1,80}}+''':?{_INDENT}$ ) .*+  # a heading, or a line in bold
      | -{{4,}}+
      | {_INDENT} (?<!\n) $  # a line that is now blank
    )""",
    "\n\n$1\n\n",
)
join_lines = rewrite(r"\n(\n++)?", "${1:+\n: }")
