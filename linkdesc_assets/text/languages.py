"""Language codes, Wikipedia's names for them, and how languages write names."""

import calendar

CAPITALIZED_NOUNS = {"de", "lb", "als", "bar", "nds", "stq"}  # here a capital does not tell a name from a noun
ENGLISH_DATES = {*calendar.month_name, *calendar.day_name} - {""}  # capitalized, and yet no names
# These stand before a person's name, and are no part of it.
HONORIFICS = (
    "mr",
    "mrs",
    "ms",
    "dr",
    "prof",
    "sen",
    "rep",
    "gov",
    "gen",
    "rev",
    "president",
    "senator",
    "governor",
    "mayor",
    "judge",
    "coach",
    "secretary",
    "herr",
    "frau",
    "mme",
    "monsieur",
    "madame",
    "sr",
    "sra",
)
# A page that the dump lacks is known to be a disambiguation page if its title in any language ends in one of these.
DISAMBIGUATION_QUALIFIERS = (
    "disambiguation",
    "desambiguación",
    "homonymie",
    "Begriffsklärung",
    "disambigua",
    "desambiguação",
    "значения",
    "曖昧さ回避",
    "消歧义",
    "消歧義",
    "توضيح",
)

# Language codes whose Wikipedia has its dumps under another name.
_WIKI_CODES = {
    "be-tarask": "be-x-old",
    "bho": "bh",
    "cbk": "cbk-zam",
    "cmn": "zh",
    "egl": "eml",
    "en-simple": "simple",
    "fil": "tl",
    "gsw": "als",
    "jv-x-bms": "map-bms",
    "kmr": "ku",
    "lzh": "zh-classical",
    "nan": "zh-min-nan",
    "nap-x-tara": "roa-tara",
    "nb": "no",
    "nrf": "nrm",
    "rup": "roa-rup",
    "sgs": "bat-smg",
    "vro": "fiu-vro",
    "yue": "zh-yue",
}


def wiki_code(language: str) -> str:
    """Return the code under which Wikimedia keeps a language's Wikipedia: `yue` → `zh-yue`."""
    code = language.replace("_", "-")
    return _WIKI_CODES.get(code, code)
