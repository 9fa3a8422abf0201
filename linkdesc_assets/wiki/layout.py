"""The lines of a page: tables, headings and lists go, and what is left becomes one line for each paragraph."""

from linkdesc_assets.wiki.markup import GAP, nested, rewrite

_INDENT = rf"[ \t{GAP}]*+"
_TABLE_START = rf"\n[ \t:{GAP}]*+\{{\|"
_TABLE_END = rf"\n{_INDENT}\|\}}"
_SENTENCE_END = r"(?<=[.!?]|。|।|؟|۔)"

drop_tables = rewrite(nested(_TABLE_START, rf".++|(?!{_TABLE_START}|{_TABLE_END})\n", _TABLE_END, depth=6), "\n\n")

# A list item or an indented line is prose when it is long, ends as a sentence does, and has none of the signs of a
# bibliography: italics, an address or an ISBN.
drop_other_lines = rewrite(
    rf"""\n(?:
        (?: {GAP}*+[*\#:;]++ | [ ](?!{_INDENT}[|!{{=]) ) {_INDENT}
        (?: (?=.{{80}})
            ((?: [^\n'\[I{GAP}]++ | '''|'(?!') | \[\[|\[(?!http|//) | I(?!S[BS]N) | {GAP}++(?![ {GAP}]*+$) )++)
            {_SENTENCE_END} {_INDENT} $
          | .*+
        )
      | {_INDENT} (?: [|!] | \{{\| | =.*={_INDENT}$ | '''[^'\n]{{1,80}}+''':?{_INDENT}$ ) .*+
      | -{{4,}}+
      | [ \t{GAP}]++$
    )""",
    "\n\n$1\n\n",
)
join_lines = rewrite(r"\n(\n++)?", "${1:+\n: }")
