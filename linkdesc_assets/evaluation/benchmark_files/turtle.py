"""Turtle files as plain dictionaries."""

import logging
import re
from collections import defaultdict

from linkdesc_assets.evaluation.benchmark_files.sources import Source

Properties = dict[str, list[str]]

_PREFIX = re.compile(r"(?<=[\s,;\[(^])[A-Za-z][A-Za-z0-9]*(?=:\w)")


def read_turtle(source: Source) -> dict[str, Properties]:
    """Return the values of each subject's properties. A property is keyed by its name without the namespace."""
    from rdflib import Graph
    from rdflib.plugins.parsers.notation3 import BadSyntax

    # Published files use prefixes that they never declare. Declaring all on the first line keeps the line numbers,
    # and a file's own declarations override these.
    prefixes = "".join(f"@prefix {name}: <urn:{name}#> . " for name in sorted(set(_PREFIX.findall(source.text))))
    logging.getLogger("rdflib.term").setLevel(logging.ERROR)  # it warns of each address that holds a space
    try:
        graph = Graph().parse(data=f"{prefixes}{source.text}\n", format="turtle")
    except BadSyntax as error:
        # The parser's own line count runs ahead, since it counts a line again each time that it backtracks.
        before = source.text[: error._i - len(prefixes)] if error._i >= 0 else source.text.rstrip()
        raise source.error(before.count("\n") + 1, f"not Turtle: {error._why}") from error
    except (AssertionError, IndexError, ValueError) as error:  # how the parser reports a file that is cut short
        raise source.error(source.lines()[-1][0], "not Turtle: a string or statement is never closed") from error
    subjects: defaultdict[str, Properties] = defaultdict(dict)
    for subject, predicate, value in graph:
        subjects[str(subject)].setdefault(re.split("[#/]", str(predicate))[-1], []).append(str(value))
    return dict(subjects)
