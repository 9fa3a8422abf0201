"""A small model-written wiki in English, Spanish and French. It shows the pipeline; no published figure comes from it.

Each `<language>.wiki` file holds wikitext pages, each after a line `@@ Title`. `sitelinks.tsv` has a row for each item.
"""

from pathlib import Path

from linkdesc_assets.sample.mirror import write_mirror

__all__ = ["write_mirror"]

QUESTIONS = Path(__file__).with_name("questions.json")  # model-written, in SQuAD's format
