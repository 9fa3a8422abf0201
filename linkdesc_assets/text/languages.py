"""Language codes, and Wikipedia's names for them."""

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
