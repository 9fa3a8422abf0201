"""Tables in wikitext, whether their bars are written out or come from templates."""

from linkdesc_assets.wiki.markup import GAP, NAMED, SEAM, nested, rewrite

_INDENT = rf"(?:[ \t{GAP}{SEAM}]++|{NAMED})*+"
_BAR = r"(?:\||\{\{!\}\})"
_START = rf"\n(?:[ \t:{GAP}]++|{NAMED})*+(?:\{{{_BAR}|\{{\{{\(!\}}\}})"
_END = rf"\n{_INDENT}(?:\|\}}|\{{\{{!\)\}}\}})"
_ROW = rf"\n{_INDENT}(?:{_BAR}-|\{{\{{!-\}}\}})"
_CELL = rf"\n++{_INDENT}(?:[|!]|\{{\{{!)"
_ONLY_TEMPLATES = rf"\n[ \t]*+{GAP}{_INDENT}$"

drop_tables = rewrite(nested(_START, rf".++|(?!{_START}|{_END})\n", _END, depth=6) + r"[ \t]*+", "\n\n")

# Rows that a template opens or closes. A cell may run on over lines that start with no bar.
drop_rows = rewrite(
    rf"""{_ROW} .*+ (?: (?!{_END}|{_ONLY_TEMPLATES}) (?:{_CELL}|\n(?![\n=])) .*+ )*+
        (*SKIP) (?:{_END}[ \t]*+|{_ONLY_TEMPLATES})""",
    "\n\n",
)
