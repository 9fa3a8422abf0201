"""Short TeX formulas as plain text, so that a sentence about `x` or `2π` keeps its subject."""

import re
from html.entities import html5

_LONGEST = 40
_COMMAND = re.compile(r"\\([A-Za-z]+|.)")
_STYLES = """mathrm mathbf mathit mathbb mathcal mathsf mathfrak boldsymbol text textrm mbox operatorname rm bf it
    displaystyle textstyle scriptstyle left right vec , ; : !"""
_FUNCTIONS = "sin cos tan log ln exp min max det"
# Greek letters and many signs have the same name in HTML.
_SHARED = "times pm le leq ge geq ne approx equiv sim in cap cup subset rightarrow ell hbar nabla"
_GREEK = {name[:-1]: sign for name, sign in html5.items() if name.endswith(";") and "Α" <= sign <= "ϵ"}
_WORDS = (
    _GREEK
    | {name: html5[f"{name};"] for name in _SHARED.split()}
    | {name: f"{name} " for name in _FUNCTIONS.split()}
    | dict.fromkeys(_STYLES.split(), "")
    | {" ": " ", "cdot": "·", "infty": "∞", "to": "→", "neq": "≠", "partial": "∂", "ldots": "…", "dots": "…"}
)


def plain_formula(tex: str) -> str:
    """Return `2π r^2` for `2\\pi r^{2}`, and "" for a formula that is long or needs layout, as a fraction does."""
    if not _WORDS.keys() >= set(_COMMAND.findall(tex)):
        return ""
    text = " ".join(_COMMAND.sub(lambda command: _WORDS[command[1]], tex).replace("{", "").replace("}", "").split())
    return text if len(text) <= _LONGEST else ""
