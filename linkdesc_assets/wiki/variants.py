"""Language-converter markup: text that differs by script or region, as in -{zh-hans:a;zh-hant:b}-."""

import re

_DEPTH = 4
_TEMPLATE = r"\{\{(?:[^{}]++|\{\{[^{}]*+\}\})*+\}\}"
_INNERMOST = re.compile(rf"-\{{(?!\{{)(?:([A-Za-z;\s-]*+)\|)?+((?:[^{{}}]++|{_TEMPLATE})*+)\}}-".encode())
_CODE = r"(?i:ban|crh|gan|ike|iu|kk|ku|mni|sh|shi|sr|tg|tly|uz|wuu|zgh|zh)(?:-[A-Za-z]++)*+"
_LABEL = rf"(?:[^;=]{{1,200}}+=>)?+\s*+{_CODE}\s*+:"
_FIRST_FORM = re.compile(rf"{_LABEL}((?:&#?\w++;|[^;]|;(?!{_LABEL}|\s*+\Z))*+)".encode())
_HIDING_FLAGS = {b"H", b"T", b"D", b"N", b"-"}  # these set a rule or the title, or describe a rule


def choose_variants(text: bytes) -> bytes:
    """Return the text with each rule replaced by its first form, from the inside out."""
    for _ in range(_DEPTH):
        if b"}-" not in text:
            break
        text = _INNERMOST.sub(_shown, text)
    return text


def _shown(rule: re.Match[bytes]) -> bytes:
    flags = {flag.strip() for flag in (rule[1] or b"").split(b";")}
    if flags & _HIDING_FLAGS:
        return b""
    first = b"R" not in flags and _FIRST_FORM.match(rule[2])
    return first[1].strip() if first else rule[2]
