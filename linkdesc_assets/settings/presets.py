"""What each preset changes in the defaults, and the settings file that `linkdesc init` writes."""

import json
from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "sample": {
        "languages": ["en", "es", "fr"],
        "mirror": "sample",
        "concepts": {"min_mentions": 2},
        "datasets": {"holdout": 0.12},
        "teacher": {"mentions": 6, "names": 0, "words": 400, "shard": 256},
        "descriptions": {"lemmas": 8000},
        "training": {"steps": 40, "batch": 24, "validations": 2},
        "evaluation": {"tolerance": 0.08},
        "qa": {"holdout": 0.2, "batch": 8},
    },
    "cpu": {"languages": ["en", "es", "fr"], "max_pages": 10_000},
    "full": {
        "languages": ["en", "ar", "de", "es", "fr", "it", "ja", "pt", "ru", "zh"],
        "concepts": {"count": 100_000, "min_mentions": 10},
        "datasets": {"holdout": 0.002},
        "teacher": {"mentions": 32, "names": 500_000, "words": 1_000_000, "shard": 32_768},
        "pairs": {"sentences": 200_000},
        "descriptions": {"vocabulary": 20_000, "lemmas": 30_000},
        "training": {
            "steps": 40_000,
            "batch": 256,
            "rate": 5e-5,
            "frozen": 0,
            "validations": 20,
            "vector_mentions": 16,
            "calibration_rows": 30_000,
        },
        "qa": {
            "holdout": 0.01,
            "max_questions": 0,
            "backbone": "FacebookAI/roberta-large",
            "tokens": 384,
            "epochs": 5,
            "batch": 48,
            "rate": 2e-5,
            "frozen": 0,
        },
    },
}


def starter(preset: str) -> str:
    """Return a commented settings file."""
    languages = json.dumps(PRESETS[preset]["languages"])
    return f"""\
# linkdesc's settings. Relative paths start at this file's folder.

# The preset gives the defaults, and any key overrides them.
#   sample  a tiny embedded wiki: minutes
#   cpu     10,000 pages a language: under an hour on 2 cores, after the download
#   full    all of Wikipedia: needs a GPU
preset = "{preset}"

languages = {languages}  # English is always built

# Wikimedia asks everyone who downloads for a way to reach them, and may refuse those who give none.
# Put your email address or web page here. It goes to the mirror alone, in the User-Agent.
# contact = "you@example.org"

# mirror = "https://dumps.wikimedia.org"  # a folder or an address
# snapshot = 2026-12-01                   # without it, the newest complete one
# max_pages = 10000                       # articles a language, also of your own files; 0 for all
# data_dir = "data"                       # where a build writes

# Your own dump files, in place of the mirror's:
# [files]
# en = ["enwiki-pages-articles.xml.bz2"]
# sitelinks = ["wikidatawiki-wb_items_per_site.sql.gz"]

# [execution]
# nightly = "02:30"                       # rebuild at this local time, while `linkdesc ui` runs

# [concepts]
# count = 5000                            # articles that get a description of their own

# [teacher]
# mentions = 3                            # English mentions read for each concept

# Each experiment trains one model, and the report compares them. Without any there is one, named "default".
# [experiments.longer]
# steps = 3000

# This table adds the reader that `linkdesc ask` uses. The sample preset has questions of its own, and needs no file.
# [qa]
# train = ["simplified-nq-train.jsonl.gz"]  # Natural Questions, or SQuAD's format
"""
