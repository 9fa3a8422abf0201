"""What differs between Wikipedias: namespace names, link trails and the names of templates."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

from linkdesc_assets.text.languages import wiki_code
from linkdesc_assets.wiki.titles import capital, dotted_capital

_NAMESPACE_KINDS = {6: "File", 10: "Template", 14: "Category"}


@dataclass(frozen=True)
class Site:
    """Holds a wiki's language, and what its dump's <siteinfo> says."""

    language: str
    namespaces: tuple[tuple[int, str], ...] = ()
    case: str = ""  # "first-letter" or "case-sensitive", where the dump says


@dataclass(frozen=True)
class Language:
    """Holds the conventions of one wiki's markup."""

    hidden_prefixes: frozenset[str]  # a link with one of these puts no words in the text
    other_prefixes: frozenset[str]  # a link with one of these shows its words, but leads to no article
    namespaces: frozenset[str]
    template_prefixes: frozenset[str]
    first_letter: Callable[[str], str]  # how a title's first character is written
    redirect_keywords: frozenset[str]
    closing_headings: tuple[str, ...]  # patterns for the headings of references, further reading and the like
    link_prefix: str  # as `trail`, before the [[
    trail: str  # the inside of a character class: the letters that join an anchor after its ]]
    disambiguation: tuple[str, ...]  # patterns for the names of templates
    templates: dict[str, str]  # pattern for a name -> how to render it, in order of precedence
    months: tuple[str, ...]
    separators: str  # between thousands, and before decimals; empty where numbers stay as written


@cache
def language_of(site: Site) -> Language:
    """Return the conventions of a wiki. One that the tables do not list gets those that all wikis share."""
    facts, templates = _table("languages"), _table("templates")
    code = wiki_code(site.language)
    english, local = _constants("c_namespaces").DEFAULT_NAMESPACES, _constants("c_namespaces").NAMESPACE_ALIASES
    kinds = {alias: name for name, aliases in english.items() for alias in (name, *aliases)}
    for name, entry in local.get(code, {}).items():
        kinds |= dict.fromkeys((name, *entry.get("aliases", ())), entry.get("canonical", name))
    kinds |= {name: _NAMESPACE_KINDS.get(key, name) for key, name in site.namespaces}
    namespaces = frozenset(kinds)
    hidden = {name for name, kind in kinds.items() if kind in ("File", "Category")}
    hidden |= {*_constants("c_languages").WIKIPEDIA_LANGUAGES, *facts["more_languages"].split()}
    hidden |= set(facts["file_aliases"].get(code, "").split())
    codes = list(dict.fromkeys([code, facts["fallbacks"].get(code, code), "all"]))

    def inherited(table: dict[str, Any]) -> list[Any]:
        return [table[key] for key in codes if key in table]

    forms: dict[str, str] = {}
    for table in inherited(templates):
        forms |= {name: form for name, form in table.items() if name not in forms}
    return Language(
        hidden_prefixes=frozenset(hidden),
        other_prefixes=namespaces | hidden | set(facts["interwikis"].split()),
        namespaces=namespaces,
        template_prefixes=frozenset(name for name, kind in kinds.items() if kind == "Template"),
        first_letter=_first_letter(code, site.case),
        redirect_keywords=frozenset(facts["redirect_keywords"].split()),
        closing_headings=tuple(inherited(facts["closing_headings"])),
        link_prefix="".join(inherited(facts["link_prefixes"])),
        trail=facts["trails"].get(code, facts["trails"]["other"]),
        disambiguation=tuple(inherited(facts["disambiguation"])),
        templates=forms,
        months=tuple(facts["months"].get(code, "").split()),
        separators=facts["separators"].get(code, ""),
    )


def _first_letter(code: str, case: str) -> Callable[[str], str]:
    facts = _table("languages")
    if case == "case-sensitive" or (not case and code in facts["case_sensitive"].split()):
        return str
    return dotted_capital if code in facts["dotted_i"].split() else capital


@cache
def _table(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


@cache
def _constants(name: str) -> Any:
    """Return one of mwconstants' tables, loaded alone: the package brings in an HTTP client and takes 0.1 s."""
    package: Any = find_spec("mwconstants")
    spec: Any = PathFinder.find_spec(name, [str(Path(package.origin).with_name("constants"))])
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
