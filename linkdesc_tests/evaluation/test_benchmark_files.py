import gzip
import json
import random
import shutil
from pathlib import Path

import pytest

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.benchmark_files import Document, Linking, Pairs, read_benchmark
from linkdesc_assets.evaluation.benchmark_files.coarsewsd_20 import Senses
from linkdesc_assets.text.spans import to_mention as mention

AM2ICO = 'context1\tcontext2\tlabel\n" Der <word>Bär</word> schläft\tA <word>bear</word> eats\tT\n'
PAIR = {"id": "p.0", "sentence1": "She gave it all up.", "sentence2": "Il a tout laissé tomber."}
DATA = json.dumps([PAIR | {"start1": "4", "end1": "8", "start2": "10", "end2": "16"}], indent=1)
GOLD = json.dumps([{"id": "p.0", "tag": "F"}], indent=1)
NIF = """@prefix nif: <http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#> .
@prefix itsrdf: <http://www.w3.org/2005/11/its/rdf#> .
<urn:doc> nif:isString "It rained. Zoe left São Paulo." .
<urn:second> nif:isString "Zoe left São Paulo." ; nif:beginIndex 11 ; nif:broaderContext <urn:doc> .
<urn:rain> nif:referenceContext <urn:doc> ; nif:beginIndex 3 ; nif:endIndex 9 ; nif:anchorOf "rained" ;
    itsrdf:taIdentRef <http://dbpedia.org/resource/Rain>, <https://en.wikipedia.org/wiki/Rain/snow_mix > .
<urn:zoe> nif:referenceContext <urn:second> ; nif:beginIndex 0 ; nif:endIndex 3 ; nif:anchorOf "Zoe" ;
    itsrdf:taIdentRef [ undeclared:kind undeclared:Person ], <https://en.wikipedia.org/wiki/NotInLexico> .
<urn:city> nif:referenceContext <urn:second> ; nif:beginIndex 9 ; nif:endIndex 18 ; nif:anchorOf "São Paulo" ;
    itsrdf:taIdentRef <https://en.wikipedia.org/wiki/S%C3%A3o_Paulo#History> .
"""
FILES = {
    "am2ico": {"de/dev.tsv": AM2ICO},
    "mcl-wic": {"dev.en-fr.data": DATA, "dev.en-fr.gold": GOLD},
    "coarsewsd-20": {
        "mole/train.data.txt": "1\ta mole digs\n2\tone  more mole\n",
        "mole/train.gold.txt": "0\n1\n",
        "mole/classes_map.txt": '{"0": "animal", "1": "unit"}',
    },
    "nif": {"news.ttl": NIF},
    "zelda": {"posts.jsonl": '{"text": "In São Paulo", "index": [[3, 12]], "wikipedia_titles": ["São_Paulo"]}\n'},
}
RAIN, CITY = frozenset({("en", "Rain"), ("en", "Rain/snow mix")}), frozenset({("en", "São Paulo")})
LINKS = [(3, 9, RAIN), (11, 14, frozenset()), (20, 29, CITY)]
MOLES = Senses({"mole": [(mention("a [[mole]] digs"), "animal"), (mention("one  more [[mole]]"), "unit")]})
EXPECTED = {
    "am2ico": {"de/dev": Pairs([mention('" Der [[Bär]] schläft')], [mention("A [[bear]] eats")], [True])},
    "mcl-wic": {
        "dev.en-fr": Pairs([mention("She [[gave]] it all up.")], [mention("Il a tout [[laissé]] tomber.")], [False])
    },
    "coarsewsd-20": {"train": MOLES},
    "nif": {"news": Linking([Document("It rained. Zoe left São Paulo.", LINKS)])},
    "zelda": {"posts": Linking([Document("In São Paulo", [(3, 12, CITY)])])},
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.mark.parametrize("kind", FILES)
def test_a_folder_or_one_file(tmp_path, monkeypatch, kind):
    file = write(tmp_path / "deep" / "down", FILES[kind]) / next(iter(FILES[kind]))
    write(file.parent, {f"._{file.name}": b"\xff", "README.md": "notes"})
    assert read_benchmark(kind, tmp_path) == EXPECTED[kind]
    monkeypatch.chdir(file.parent)
    assert read_benchmark(kind, Path(file.name)) == EXPECTED[kind]


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_an_archive_alone_or_beside_its_unpacked_copy(tmp_path, kind, form):
    archive = shutil.make_archive(tmp_path / "packed", form, write(tmp_path / "unpacked", FILES[kind]))
    assert read_benchmark(kind, Path(archive)) == read_benchmark(kind, tmp_path) == EXPECTED[kind]


def test_gzipped_turtle(tmp_path):
    assert read_benchmark("nif", write(tmp_path, {"news.ttl.gz": gzip.compress(NIF.encode())})) == EXPECTED["nif"]


def test_phrases_of_two_sentences_may_have_one_address(tmp_path):
    nif = NIF.replace("<urn:rain>", "<urn:same> a nif:Phrase ;").replace("<urn:city>", "<urn:same> a nif:Phrase ;")
    assert read_benchmark("nif", write(tmp_path, {"news.ttl": nif})) == EXPECTED["nif"]


def test_different_subsets_with_one_name_are_both_kept(tmp_path):
    files = {"a/de/dev.tsv": AM2ICO, "b/de/dev.tsv": AM2ICO.replace("\tT", "\tF")}
    subsets = read_benchmark("am2ico", write(tmp_path / "all", files))
    assert {name: pairs.same for name, pairs in subsets.items()} == {"de/dev": [True], "all/b/de/dev.tsv": [False]}


@pytest.mark.parametrize("gold", ["test/gold", "test-gold-data/crosslingual", "."])
@pytest.mark.parametrize("given", [".", "test/crosslingual", "test/crosslingual/dev.en-fr.data"])
def test_gold_tags_in_another_folder(tmp_path, gold, given):
    write(tmp_path, {"test/crosslingual/dev.en-fr.data": DATA, f"{gold}/dev.en-fr.gold": GOLD})
    assert read_benchmark("mcl-wic", tmp_path / given) == EXPECTED["mcl-wic"]


def test_ranges_join_neighbours_and_else_keep_the_longest_piece(tmp_path):
    data = json.dumps([PAIR | {"ranges1": "16-18,3-8", "ranges2": "3-4,10-16,17-23"}])
    pairs = read_benchmark("mcl-wic", write(tmp_path, {"t.data": data, "t.gold": GOLD}))["t"]
    assert (pairs.first[0].anchor, pairs.second[0].anchor) == ("gave", "laissé tomber")


def test_senses_keep_their_numbers_without_a_file_of_names(tmp_path):
    write(tmp_path, FILES["coarsewsd-20"] | {"yard/test.data.txt": "0\tyard", "yard/test.gold.txt": "1"})
    assert read_benchmark("coarsewsd-20", tmp_path) == {
        "train": MOLES,
        "test": Senses({"yard": [(mention("[[yard]]"), "1")]}),
    }


@pytest.mark.parametrize(
    ("kind", "name", "old", "new", "message"),
    [
        ("am2ico", "de/dev.tsv", "\tT", "\tyes", "line 2: the label must be T or F"),
        ("am2ico", "de/dev.tsv", "\tT", "", "line 2: .*found 2 fields"),
        ("am2ico", "de/dev.tsv", "bear</word>", "bear", "line 2: each context must mark one word"),
        ("am2ico", "de/dev.tsv", AM2ICO, "\n", "line 1: the file is empty"),
        ("mcl-wic", "dev.en-fr.data", '"8"', '"80"', "line 3: p.0: '4-80' marks no word"),
        ("mcl-wic", "dev.en-fr.data", '"end2"', '"stop"', "line 3: p.0: 'end2' is missing"),
        ("mcl-wic", "dev.en-fr.data", '"p.0"', '"p.1"', "line 3: p.1: must be in both"),
        ("mcl-wic", "dev.en-fr.gold", '"F"', "F", "line 4: not JSON"),
        ("mcl-wic", "dev.en-fr.gold", '"F"', '"?"', "line 3: p.0: the tag must be T or F"),
        ("mcl-wic", "dev.en-fr.gold", "]", ', {"id": "p.0"}]', "line 3: p.0: two records"),
        ("coarsewsd-20", "mole/train.data.txt", "2\t", "3\t", "line 2: there is no token 3"),
        ("coarsewsd-20", "mole/train.data.txt", "2\t", "2 ", "line 2: expected a token's index"),
        ("coarsewsd-20", "mole/train.gold.txt", "1\n", "", "line 1: 1 senses for 2 sentences"),
        ("coarsewsd-20", "mole/train.gold.txt", "1", "7", "line 2: sense 7 is not in"),
        ("nif", "news.ttl", '"Zoe" ;', '"Zoé" ;', "line 7: .*give 'Zoe', not 'Zoé'"),
        ("zelda", "posts.jsonl", "12]", "13]", "line 1: offsets 3 to 13 mark nothing"),
        ("zelda", "posts.jsonl", '"São_Paulo"', "", "line 1: 1 spans have 0 titles"),
        ("nif", "news.ttl", "Index 11", "Index 10", "line 4: .*not at offset 10"),
        ("nif", "news.ttl", "Index 18", "Index 99", "line 9: .*mark nothing"),
        ("nif", "news.ttl", "nif:endIndex 3 ;", "", "line 7: .*expected one nif:endIndex"),
        ("nif", "news.ttl", "en.wikipedia.org/wiki/S", "www.wikidata.org/wiki/S", "line 9: .*not an article of"),
        ("nif", "news.ttl", "Index 0 ;", "Index 0", "line 7: not Turtle"),
        ("nif", "news.ttl", "History> .\n", "History>", "line 10: not Turtle"),
        ("nif", "news.ttl", NIF, "", "line 1: no NIF phrases"),
    ],
)
def test_a_mistake_is_one_line_with_its_place(tmp_path, kind, name, old, new, message):
    write(tmp_path, FILES[kind] | {name: FILES[kind][name].replace(old, new)})
    with pytest.raises(LinkdescError, match=f"{name}, {message}.*$"):
        read_benchmark(kind, tmp_path)


@pytest.mark.parametrize(
    ("kind", "files", "message"),
    [
        ("wic", {}, "unknown benchmark 'wic'; choose from .*am2ico"),
        ("nif", {}, "no such file or folder"),
        ("nif", {"a.tsv": ""}, "no file whose name ends in .ttl"),
        ("nif", {"a.ttl.gz": gzip.compress(NIF.encode())[:50]}, "a.ttl.gz: cannot be read"),
        ("am2ico", {"a.tsv": AM2ICO.encode("latin-1")}, "a.tsv, line 2: not UTF-8"),
        ("mcl-wic", {"lonely.data": DATA}, "lonely.gold: not found"),
        ("coarsewsd-20", {"a.tar.gz": "text"}, "a.tar.gz: cannot be read"),
        ("coarsewsd-20", {"a/test.data.txt": "0\ta"}, "test.gold.txt is not beside it"),
    ],
)
def test_missing_and_unreadable_files(tmp_path, kind, files, message):
    with pytest.raises(LinkdescError, match=f"{message}.*$"):
        read_benchmark(kind, write(tmp_path / "given", files))


def publish(marked, same):
    """The files of all four benchmarks for a list of (words before, word, words after)."""
    spans = [mention(" ".join([*before, f"[[{word}]]", *after])) for before, word, after in marked]
    tagged = [span.marked().replace("[[", "<word>").replace("]]", "</word>") for span in spans]
    tags = ["T" if flag else "F" for flag in same]
    data, nif = [], NIF.splitlines()[:2]
    for index, (text, start, end) in enumerate(spans):
        offsets = {"ranges1": f"{start}-{end}", "start2": start, "end2": end}
        data.append({"id": str(index), "sentence1": text, "sentence2": text, **offsets})
        nif += [
            f"<urn:d{index}> nif:isString {json.dumps(text, ensure_ascii=False)} .",
            f"<urn:p{index}> a nif:Phrase ; nif:referenceContext <urn:d{index}> ;",
            f"nif:beginIndex {start} ; nif:endIndex {end} .",
        ]
    return spans, {
        "x/s.tsv": "\n".join(f"{text}\t{text}\t{tag}" for text, tag in zip(tagged, tags, strict=True)),
        "s.data": json.dumps(data, indent=1, ensure_ascii=False),
        "s.gold": json.dumps([{"id": str(index), "tag": tag} for index, tag in enumerate(tags)][::-1], indent=1),
        "w/s.data.txt": "\n".join(f"{len(row[0])}\t{span.text}" for row, span in zip(marked, spans, strict=True)),
        "w/s.gold.txt": "\n".join(str(int(flag)) for flag in same),
        "s.ttl": "\n".join(nif),
    }


@pytest.mark.parametrize("seed", range(25))
def test_any_spans_come_back_however_the_file_was_saved(tmp_path, seed):
    rng = random.Random(seed)
    words = ["cat", '"', "l'été", "NaN", "猫", "😀", "قط", "a\\b", "<b>", "#", "x:y", "e\u0301"]
    marked = [(rng.choices(words, k=rng.randrange(5)), rng.choice(words), rng.sample(words, 2)) for _ in range(8)]
    same = [rng.random() < 0.5 for _ in marked]
    spans, files = publish(marked, same)
    for name, text in files.items():
        ending = rng.choice(["\n", "\r\n"])
        lines = (line + ending * rng.randint(1, 3) for line in text.split("\n"))
        write(tmp_path, {name: rng.choice(["", "\ufeff"]) + rng.choice(["", ending]) + "".join(lines)})
    assert [read_benchmark(kind, tmp_path) for kind in ("am2ico", "mcl-wic", "coarsewsd-20", "nif")] == [
        {"x/s": Pairs(spans, spans, same)},
        {"s": Pairs(spans, spans, same)},
        {"s": Senses({"w": [(span, str(int(flag))) for span, flag in zip(spans, same, strict=True)]})},
        {"s": Linking([Document(text, [(start, end, frozenset())]) for text, start, end in spans])},
    ]


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_never_gives_a_traceback(tmp_path, kind):
    rng = random.Random(0)
    for _ in range(100):
        name, text = rng.choice(list(FILES[kind].items()))
        cut = rng.randrange(len(text))
        write(tmp_path, FILES[kind] | {name: text[:cut] + text[cut + rng.choice([1, 5, len(text)]) :]})
        try:
            read_benchmark(kind, tmp_path)
        except LinkdescError as error:
            assert str(tmp_path) in str(error)
            assert "\n" not in str(error)


def test_the_published_files(shared):
    senses = shared / "data" / "senses"
    pairs = read_benchmark("am2ico", senses) | read_benchmark("mcl-wic", senses)
    assert [len(pairs[name].same) for name in ("de/dev", "de/dev_larger", "test.en-ar")] == [500, 5000, 1000]
    assert all(2 * sum(subset.same) == len(subset.same) for subset in pairs.values())
    words = read_benchmark("coarsewsd-20", senses)["train"].words
    assert (len(words), sum(map(len, words.values()))) == (20, 23370)
    assert all(span.anchor == word for word, rows in words.items() for span, _ in rows)
    documents = read_benchmark("nif", shared / "data" / "linking")["VoxEL"].documents
    assert (len(documents), sum(len(document.links) for document in documents)) == (15, 979)  # 1,107 phrases


def test_a_nif_file_may_link_to_another_wikipedia(tmp_path):
    german = NIF.replace("en.wikipedia.org/wiki/S", "de.dbpedia.org/resource/S")
    [document] = read_benchmark("nif", write(tmp_path, {"news.ttl": german}))["news"].documents
    assert document.links[-1] == (20, 29, {("de", "São Paulo")})
