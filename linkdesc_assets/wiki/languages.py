"""What differs between Wikipedias: namespace names, link trails and the names of templates."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

_FILE, _CATEGORY = 6, 14


@dataclass(frozen=True)
class Site:
    """One wiki: its language, and the numbers and names of the namespaces in its dump's <siteinfo>."""

    language: str
    namespaces: tuple[tuple[int, str], ...] = ()


@dataclass(frozen=True)
class Language:
    """The conventions of one wiki's markup."""

    hidden_prefixes: frozenset[str]  # a link with one of these puts no words in the text
    other_prefixes: frozenset[str]  # a link with one of these shows its words, but leads to no article
    namespaces: frozenset[str]
    trail: str  # the inside of a character class: the letters that join an anchor after its ]]
    disambiguation: tuple[str, ...]  # patterns for the names of templates
    templates: dict[str, str]  # pattern for a name -> how to render it, in order of precedence
    months: tuple[str, ...]
    separators: str  # between thousands, and before decimals; empty where numbers stay as written


@cache
def language_of(site: Site) -> Language:
    """The conventions of a wiki. One that the tables do not list gets those that all wikis share."""
    facts, templates = _table("languages"), _table("templates")
    code = site.language.replace("_", "-")
    code = facts["subdomains"].get(code, code)
    english, local = _constants("c_namespaces").DEFAULT_NAMESPACES, _constants("c_namespaces").NAMESPACE_ALIASES
    kinds = {alias: name for name, aliases in english.items() for alias in (name, *aliases)}
    for name, entry in local.get(code, {}).items():
        kinds |= dict.fromkeys((name, *entry.get("aliases", ())), entry.get("canonical", name))
    kinds |= {name: {_FILE: "File", _CATEGORY: "Category"}.get(key, name) for key, name in site.namespaces}
    namespaces = frozenset(kinds)
    hidden = {name for name, kind in kinds.items() if kind in ("File", "Category")}
    hidden |= {*_constants("c_languages").WIKIPEDIA_LANGUAGES, *facts["more_languages"].split()}
    own = templates.get(code, {})
    return Language(
        hidden_prefixes=frozenset(hidden),
        other_prefixes=namespaces | hidden | set(facts["interwikis"].split()),
        namespaces=namespaces,
        trail=facts["trails"].get(code, facts["trails"]["other"]),
        disambiguation=(facts["disambiguation"]["all"], *filter(None, [facts["disambiguation"].get(code)])),
        templates=own | {name: form for name, form in templates["all"].items() if name not in own},
        months=tuple(facts["months"].get(code, "").split()),
        separators=facts["separators"].get(code, ""),
    )


@cache
def _table(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


@cache
def _constants(name: str) -> Any:
    """One of mwconstants' tables, loaded alone: importing the package brings in an HTTP client and takes 0.1 s."""
    package: Any = find_spec("mwconstants")
    spec: Any = PathFinder.find_spec(name, [str(Path(package.origin).with_name("constants"))])
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
