import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.corpus.concepts import write_concepts
from linkdesc_assets.store.schemas import PARAGRAPHS, TITLES


def test_concepts_are_ranked_over_all_languages_and_need_english_mentions(tmp_path):
    english = {1: "Kiln", 2: "Clay", 3: "Pot", 4: "Rare", 5: "List"}
    links = {"en": {1: 4, 2: 2, 3: 3, 4: 1, 5: 9}, "es": {2: 5, 4: 9, 6: 9}}
    paragraphs, titles = {}, {}
    for language, counts in links.items():
        names = {item: english[item] if language == "en" else f"es{item}" for item in counts}
        rows = [(name, name, item, english.get(item), item == 5) for item, name in names.items()]
        spans = [{"start": 0, "end": 1, "target": names[item]} for item, count in counts.items() for _ in range(count)]
        titles[language], paragraphs[language] = tmp_path / f"{language}.titles", [tmp_path / f"{language}.text"]
        pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), schema=TITLES), titles[language])
        pq.write_table(pa.table([["Page"], [0], ["x"], [spans]], schema=PARAGRAPHS), paragraphs[language][0])
    info = write_concepts(paragraphs, titles, tmp_path, count=2, min_mentions=2, holdout=1e-6, workers=1)
    rows = pq.read_table(tmp_path / "concepts.parquet").to_pylist()
    assert [tuple(row.values()) for row in rows] == [(2, "Clay", 7, 2), (1, "Kiln", 4, 4)]
    reasons = ["disambiguation page", "no English article", "too few English mentions", "not among the most linked"]
    assert info["dropped"] == dict.fromkeys(reasons, 1)
