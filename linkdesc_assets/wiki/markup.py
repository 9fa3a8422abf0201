"""What the passes over a page share: marks, and patterns that rewrite UTF-8 bytes without returning to Python.

Every pattern must take linear time. Repeats are possessive, and a search for a closer gives up at the next opener of
its kind, or at a fixed depth of nesting, so that no character is scanned more than a fixed number of times.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial

import pcre2

# Control characters, which XML cannot hold, carry what one pass knows to a later one.
LINK, ANCHOR, END = "\x01", "\x02", "\x03"  # a link is LINK target ANCHOR words END
GAP = "\x04"  # something was removed here, so the punctuation around it may need mending
SEAM = "\x05"  # shows nothing, but keeps its neighbours from joining into markup
NAME = "\x06"  # stands on both sides of a removed template's name, until the names are counted
NAMED = f"{NAME}[^{NAME}]*+{NAME}"

Pass = Callable[[bytes], bytes]


def compile_pattern(pattern: str, *, unicode: bool = False) -> pcre2.Pattern:
    """Return a verbose, multi-line pattern over bytes. A class goes beyond ASCII only with the slower `unicode`."""
    flags = pcre2.VERBOSE | pcre2.MULTILINE
    if unicode:
        return pcre2.compile(pattern.encode(), flags | pcre2.UNICODE)
    # The byte 0x85, which is half of the letter х, would count as white space.
    return pcre2.compile(pattern.encode().replace(b"\x85", rb"\x85"), flags | pcre2.ASCII)


def rewrite(pattern: str, replacement: str, *, unicode: bool = False) -> Pass:
    """Return a pass that replaces every match. In the replacement, `${1:+a:b}` is a if group 1 took part, else b."""
    return partial(compile_pattern(pattern, unicode=unicode).sub, replacement.encode())


def nested(opener: str, filler: str, closer: str, depth: int) -> str:
    """Return a pattern for a balanced construct, up to `depth` levels deep. `filler` must match no opener or closer."""
    inner = f"|{nested(opener, filler, closer, depth - 1)}" if depth > 1 else ""
    return f"{opener}(?:{filler}{inner})*+{closer}"


def any_name(patterns: Iterable[str]) -> str:
    """Return a pattern for any of these names, in any case, with spaces or underscores. Their classes must be ASCII."""
    names = re.sub(r"[^\x00-\x7f]", lambda char: f"(?:{char[0].lower()}|{char[0].upper()})", "|".join(patterns))
    return "(?i:{})".format(names.replace(" ", "[ _]"))
