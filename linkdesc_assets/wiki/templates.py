"""Templates: those in templates.toml keep their words, and the rest leave a gap."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache

from linkdesc_assets.wiki.languages import Language
from linkdesc_assets.wiki.links import namespace_prefix
from linkdesc_assets.wiki.markup import GAP, NAME, NAMED, SEAM, any_name, compile_pattern, nested, rewrite
from linkdesc_assets.wiki.template_forms import FUNCTIONS, month, number
from linkdesc_assets.wiki.titles import capital

_FILLER = r"[^{}]++|\{(?!\{)|\}(?!\})"
_PARAMETER = r"\{\{\{[^{}]*+\}\}\}"
_TEMPLATE = nested(r"\{\{", f"{_FILLER}|{_PARAMETER}", r"\}\}", depth=16)
_INNERMOST = re.compile(rf"\{{\{{((?:{_FILLER})*+)\}}\}}".encode())
_INLINE_DEPTH = 6
_CACHE_SIZE = 4096
_KEY = re.compile(r"([^=\[<]++)=")
_PIPED_LINK = re.compile(r"\[\[[^\[\]|]*+\|")
# Names on a line of prose: not in a list, table or heading, and not on a line with nothing but templates.
_NAMES_IN_PROSE = compile_pattern(
    rf"\n (?:[ \t{GAP}{SEAM}]++|{NAMED})*+ (?:[*\#:;|!=].*+|$) (*SKIP)(*FAIL) | {NAME}([^{NAME}]*+){NAME}"
)
drop_names = rewrite(NAMED, "")

Arguments = dict[str, str]
Form = Callable[[Arguments], str]


class Templates:
    """Holds the passes over templates for one language."""

    def __init__(self, language: Language) -> None:
        inline = any_name(name for name, form in language.templates.items() if form)
        self.drop_namespace = rewrite(rf"\{{\{{\s*+{namespace_prefix(language.template_prefixes)}", "{{")
        self.drop_others = rewrite(
            rf"""{_PARAMETER} | (?=\{{\{{) (?!\{{\{{\s*+{inline}[\s{GAP}]*+[|:}}])
                (?=\{{\{{([^\n|:{{}}\[\]<>{GAP}{SEAM}]{{1,100}}+)[|:}}]|) {_TEMPLATE}""",
            f"{GAP}${{1:+{NAME}$1{NAME}}}",
        )
        self._names = compile_pattern(any_name(f"({name})" for name in language.templates))
        self._forms = list(language.templates.values())
        self._functions = FUNCTIONS | {
            "month": lambda values: month(values[0], language.months),
            "number": lambda values: number(values[0], language.separators),
        }
        self._form_of = lru_cache(maxsize=_CACHE_SIZE)(self._find_form)
        self._render = lru_cache(maxsize=_CACHE_SIZE)(self._render_call)
        self._unknown_name = lru_cache(maxsize=_CACHE_SIZE)(self._name_if_unknown)

    def count_unknown(self, text: bytes, counts: Counter[str]) -> None:
        """Count the templates that `drop_others` took out of prose, and that templates.toml does not list."""
        counts.update(filter(None, map(self._unknown_name, _NAMES_IN_PROSE.findall(text))))

    def expand(self, text: bytes) -> bytes:
        """Return the text with the templates that `drop_others` left replaced by their words, from the inside out."""
        for _ in range(_INLINE_DEPTH):
            text, count = _INNERMOST.subn(lambda match: self._render(match[1]), text)
            if not count:
                break
        return text

    def _name_if_unknown(self, written: bytes) -> str:
        name = " ".join(written.decode().replace("_", " ").split())
        return "" if self._names.fullmatch(name.encode()) else name and capital(name[0]) + name[1:]

    def _render_call(self, call: bytes) -> bytes:
        name, arguments = _read_call(call.decode())
        words = self._form_of(name)(arguments)
        return (SEAM + words + SEAM if words else GAP).encode()

    def _find_form(self, name: str) -> Form:
        match = self._names.fullmatch(name.encode())
        return self._compile(self._forms[match.lastindex - 1] if match else "")

    def _compile(self, form: str) -> Form:
        form = form.replace(")", GAP + ")")  # so that a comma which ends an argument is mended away
        # Odd sections are optional. Within a section, odd pieces are fields.
        sections = [re.split(r"[{}]", section) for section in re.split(r"[<>]", form)]
        fields = [[self._field(field) for field in pieces[1::2]] for pieces in sections]
        patterns = ["%s".join(pieces[::2]) for pieces in sections]
        parts = [(index % 2, pattern, fields[index]) for index, pattern in enumerate(patterns) if pattern]

        def render(arguments: Arguments) -> str:
            text = ""
            for optional, pattern, readers in parts:
                values = tuple([read(arguments) for read in readers])
                if not optional or all(values):
                    text += pattern % values
            return text

        return render

    def _field(self, field: str) -> Form:
        function_name, _, alternatives = field.rpartition(":")
        function, keys = self._functions[function_name], alternatives.split("|")

        def read(arguments: Arguments) -> str:
            for key in keys:
                if key in arguments:
                    return function([arguments[key]])
                if key in ("*", "-1") and (unnamed := _unnamed(arguments)):
                    return function(unnamed if key == "*" else unnamed[-1:])
            return ""

        return read


def _unnamed(arguments: Arguments) -> Sequence[str]:
    return [value for key, value in arguments.items() if key.isdecimal() and key != "0"]


def _read_call(call: str) -> tuple[str, Arguments]:
    """Return a template's name, and its arguments that are not empty. Unnamed ones are numbered; "0" is the name."""
    name = call.partition("|")[0].partition(":")[0]
    rest = call[len(name) + 1 :]
    name = name.replace("_", " ").replace(GAP, "").strip()
    arguments = {"0": name}
    position = 0
    for argument in _split_arguments(rest):
        key = _KEY.match(argument)
        position += not key
        if value := argument[key.end() if key else 0 :].strip():
            arguments[key[1].strip() if key else str(position)] = value
    return name, arguments


def _split_arguments(text: str) -> list[str]:
    if not _PIPED_LINK.search(text):
        return text.split("|")
    import wikitextparser  # slow to import, and needed only where a bar may belong to a link

    # Tags are hidden from it, because unclosed ones take it quadratic time.
    call = wikitextparser.Template("{{t|" + text.replace("<", "\0") + " }}")
    return [argument.string[1:].replace("\0", "<") for argument in call.arguments]
