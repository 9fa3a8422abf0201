"""Functions that templates.toml can apply to a template's arguments."""

import re
from collections.abc import Callable, Sequence

_RANGES = {"-": "–", "–": "–", "to": " to ", "to(-)": " to ", "and": " and ", "and(-)": " and ", "or": " or "}
_RANGES |= {"by": " by ", "x": " × ", "×": " × ", "+/-": " ± ", ",": ", "}
_UNITS = {"C": "°C", "F": "°F", "sqmi": "sq mi", "sqft": "sq ft", "cuft": "cu ft", "acre": "acres", "oilbbl": "barrels"}
_UNITS |= {"km2": "km²", "sqkm": "km²", "m2": "m²", "m3": "m³", "km3": "km³", "LT": "long tons", "ST": "short tons"}
_ACCIDENTALS = {"flat": "♭", "b": "♭", "bémol": "♭", "sharp": "♯", "#": "♯", "dièse": "♯", "natural": "♮"}
_NUMBER = re.compile(r"[-−+]?[\d.,]+")
_PLAIN_NUMBER = re.compile(r"([-−+]?)([0-9]{1,30})(\.[0-9]+)?")


def measure(arguments: Sequence[str]) -> str:
    """Return the quantity given to {{convert}}, without its conversion: `12 km`, `3 to 4 m`, `6 ft 2 in`."""
    text = arguments[0]
    index = 1
    while index + 1 < len(arguments) and arguments[index] in _RANGES:
        text += _RANGES[arguments[index]] + arguments[index + 1]
        index += 2
    rest = arguments[index:]
    in_two_units = len(rest) >= 3 and _NUMBER.fullmatch(rest[1]) and rest[2].isalpha()
    return " ".join([text, *(_UNITS.get(word, word) for word in rest[: 3 if in_two_units else 1])])


def fraction(arguments: Sequence[str]) -> str:
    """Return `1/4`, `3/4` or `2 3/4`, from one, two or three numbers."""
    *whole, numerator, denominator = arguments if len(arguments) > 1 else ("1", *arguments)
    return " ".join([*whole, f"{numerator}/{denominator}"])


def month(value: str, months: Sequence[str]) -> str:
    """Return the name of a month that is given by its number, and anything else as it is."""
    index = int(value) if len(value) <= 2 and value.isdecimal() else 0
    return months[index - 1] if 1 <= index <= len(months) else value


def number(value: str, separators: str) -> str:
    """Return a plain number as the language writes it (`12 345,6` in French), and anything else as it is."""
    plain = _PLAIN_NUMBER.fullmatch(value)
    if not plain or not separators:
        return value
    return f"{plain[1]}{int(plain[2]):,}{plain[3] or ''}".translate(str.maketrans(",.", separators))


# Each is given the arguments that its field names, and is not called when there are none.
FUNCTIONS: dict[str, Callable[[Sequence[str]], str]] = {
    "": " ".join,
    "joined": "".join,
    "measure": measure,
    "fraction": fraction,
    "as_of": lambda arguments: "As of" if arguments[0].lower() == "as of" else "as of",  # the name, or the flag lc
    "unit": lambda arguments: _UNITS.get(arguments[0], arguments[0]),
    "first_word": lambda arguments: arguments[0].split()[0].lower(),
    "year": lambda arguments: arguments[0].removesuffix("年") + "年",
    "ordinal": lambda arguments: "er" if arguments[0] == "I" else "e",
    "accidental": lambda arguments: _ACCIDENTALS.get(arguments[0], ""),
}
