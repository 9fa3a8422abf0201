import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import softmax
from tokenizers import ByteLevelBPETokenizer, SentencePieceUnigramTokenizer, Tokenizer, decoders, models, pre_tokenizers

from linkdesc_assets.descriptions import pmi
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.schemas import CONCEPTS, DESCRIPTIONS, PARAGRAPHS, TITLES, VOCABULARY

WORDS = [first + last for first in ("kil", "pot", "clo", "fir", "mug") for last in ("an", "er", "ot", "um", "ix", "el")]
SPECIAL = ["<s>", "<unk>", "<mask>"]
ITEMS = {"Long": 9, "Short": 3, "Middle": 5, "Rare": 2, "Stub": 4, "List": 6, "Absent": 7, "Unlinked": 8}
LINKS = {"Long": 3, "Redirect": 2, "Short": 4, "Middle": 2, "Rare": 1, "Stub": 9, "List": 9, "Absent": 9, "Itemless": 9}
TOKENS = 8


def texts():
    random = np.random.default_rng(0)
    lengths = dict.fromkeys(["Rare", "List", "Unlinked", "Itemless"], 40) | {"Long": 90, "Middle": 15}
    pages = {
        title: [" ".join(random.choice(WORDS, length, p=random.dirichlet([1] * len(WORDS)))) for _ in range(3)]
        for title, length in lengths.items()
    }
    pages["Long"].append("<mask> <mask> <mask> <s>")
    return pages | {"Short": [" ".join(WORDS[:12]), WORDS[0]], "Stub": ["kilan kilan"]}


def make_tokenizer(kind):
    if kind == "wordpiece":
        vocabulary = [*SPECIAL, *WORDS[:20], "fir", "mug", "##an", "##er", "##ot", "##um", "##ix"]  # "mugel" is unknown
        tokenizer = Tokenizer(models.WordPiece({token: i for i, token in enumerate(vocabulary)}, unk_token="<unk>"))
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
        tokenizer.add_special_tokens(SPECIAL)
        return tokenizer
    tokenizer = ByteLevelBPETokenizer() if kind == "bpe" else SentencePieceUnigramTokenizer()
    options = {"unk_token": "<unk>"} if kind == "unigram" else {}
    text = [f" {paragraph}" for page in texts().values() for paragraph in page]
    tokenizer.train_from_iterator(text, vocab_size=330, special_tokens=SPECIAL, show_progress=False, **options)
    return tokenizer


def write(folder, kind="wordpiece", links=LINKS, **options):
    """The links are on a page with no item. The paragraphs lie in two files, with one page in both."""
    spans = [{"start": 0, "end": 1, "target": title} for title, count in links.items() for _ in range(count)]
    rows = [
        {"title": title, "paragraph": place, "text": text, "links": spans if (title, place) == ("Itemless", 0) else []}
        for title, page in texts().items()
        for place, text in enumerate(page)
    ]
    files = [folder / "0.text", folder / "1.text"]
    for file, part in zip(files, (rows[:13], rows[13:]), strict=True):
        pq.write_table(pa.Table.from_pylist(part, PARAGRAPHS), file)
    titles = [(title, title, item, title, title == "List") for title, item in ITEMS.items()]
    titles.append(("Redirect", "Long", 9, "Long", False))
    pq.write_table(pa.table(list(map(list, zip(*titles, strict=True))), schema=TITLES), folder / "titles")
    tokenizer = make_tokenizer(kind)
    tokenizer.enable_truncation(5)
    tokenizer.save(str(folder / "tokenizer.json"))
    (out := folder / "out").mkdir()
    options = {"count": 3, "tokens": TOKENS, "min_count": 3, "holdout": 1e-6, "workers": 1} | options
    return pmi.write_pmi(files, folder / "titles", folder / "tokenizer.json", out, **options), out


def dense_descriptions(tokenizer):
    pages = texts()
    counts = np.zeros((len(pages), tokenizer.get_vocab_size()))
    for row, page in zip(counts, pages.values(), strict=True):
        for token in tokenizer.encode(" " + " ".join(page)).ids:
            row[token] += tokenizer.id_to_token(token) not in SPECIAL
    descriptions = {}
    for title in ("Short", "Middle", "Long"):
        row = counts[list(pages).index(title)]
        floor = next(floor for floor in (3, 2, 1) if (row >= floor).sum() >= TOKENS)
        scores = {
            token: np.log(row[token] / row.sum() / (counts[:, token].sum() / counts.sum()))
            for token in np.flatnonzero(row >= floor)
        }
        best = sorted(scores, key=lambda token: (-round(scores[token], 9), token))[:TOKENS]
        descriptions[ITEMS[title]] = best, softmax([scores[token] for token in best])
    return descriptions


@pytest.mark.parametrize("kind", ["bpe", "wordpiece", "unigram"])
def test_descriptions_agree_with_a_dense_computation(tmp_path, kind, monkeypatch):
    monkeypatch.setattr(pmi, "BATCH", 2)
    info, out = write(tmp_path, kind)
    tokenizer = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    tokenizer.no_truncation()
    expected = dense_descriptions(tokenizer)
    descriptions, vocabulary = (pq.read_table(out / f"{name}.parquet") for name in ("descriptions", "vocabulary"))
    assert (descriptions.schema, vocabulary.schema) == (DESCRIPTIONS, VOCABULARY)
    assert descriptions["item"].to_pylist() == [3, 5, 9]
    ids, mass = vocabulary["id"].to_numpy(), np.zeros(tokenizer.get_vocab_size())
    for row in descriptions.to_pylist():
        best, weights = expected[row["item"]]
        assert ids[row["indices"]].tolist() == best
        assert row["mean"] == pytest.approx(weights)
        assert (row["std"], row["count"]) == ([0] * TOKENS, 1)
        mass[best] += weights / 3
    assert sorted(ids) == np.flatnonzero(mass).tolist()
    assert vocabulary["background"].to_pylist() == pytest.approx(mass[ids])
    assert mass[ids] == pytest.approx(sorted(mass[ids], reverse=True))
    assert vocabulary["token"].to_pylist() == [tokenizer.id_to_token(token) for token in ids]
    assert info["vocabulary"] == len(ids)
    whole = [row for row in vocabulary.to_pylist() if row["token"].lstrip("Ġ▁") in WORDS]
    assert [row["word"] for row in whole] == [row["token"].lstrip("Ġ▁").capitalize() for row in whole]


def test_concepts_are_the_most_linked_pages_with_enough_text(tmp_path):
    info, out = write(tmp_path)
    concepts = pq.read_table(out / "concepts.parquet")
    assert concepts.schema == CONCEPTS
    rows = [tuple(row.values()) for row in concepts.to_pylist()]
    assert rows == [(9, "Long", 5, 5), (3, "Short", 4, 4), (5, "Middle", 2, 2)]
    reasons = ["disambiguation page", "no text in the dump", "too little text", "not among the most linked"]
    assert (info["rows"], info["dropped"]) == (3, dict.fromkeys(reasons, 1))
    assert sorted(file.stem for file in out.iterdir()) == ["concepts", "descriptions", "vocabulary"]


@pytest.mark.parametrize(
    "options", [{"links": {}}, {"links": {"Long": 1, "Stub": 1}}, {"tokens": 500}, {"holdout": 0.499999}]
)
def test_too_few_concepts_is_an_error(tmp_path, options):
    with pytest.raises(LinkdescError, match="PMI descriptions need 2 English pages"):
        write(tmp_path, **options)
