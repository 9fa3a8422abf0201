import bz2
import gzip
import io
import random
import subprocess
import sys
import tarfile
import unicodedata
import zipfile

import pytest

from linkdesc_assets.descriptions.pairs import files
from linkdesc_assets.descriptions.pairs.tatoeba import read_pairs
from linkdesc_assets.errors import LinkdescError

CREDIT = "CC-BY 2.0 (France) Attribution: tatoeba.org #1 (a) & #2 (b)"
PAIRS = [(f"The cat has {number} hats.", f"El gato tiene {number} sombreros.") for number in range(300)]
FORMATS = ["two", "reversed", "manythings", "export", "reversed export", "dump"]
PACKINGS = ["", ".gz", ".bz2", ".zip", ".tar.bz2"]


def tables(pairs, form):
    if form != "dump":
        row = {
            "two": lambda one, other: (one, other),
            "reversed": lambda one, other: (other, one),
            "manythings": lambda one, other: (one, other, CREDIT),
            "export": lambda one, other: (1, one, 2, other),
            "reversed export": lambda one, other: (2, other, 1, one),
        }[form]
        return {"pairs.tsv": [row(*pair) for pair in pairs]}
    sentences, links = [(9001, "\\N", "?"), (9002, "fra", "Le chat.")], [(0, 9002), (0, 9999), (0, 2)]
    for number, (english, other) in enumerate(pairs):
        sentences += [(2 * number, "eng", english), (2 * number + 1, "spa", other)]
        both_ways = [(2 * number, 2 * number + 1), (2 * number + 1, 2 * number)]
        links += [both_ways, both_ways[:1], both_ways[1:]][number % 3]
    return {"sentences.csv": sentences, "links.csv": links}


def lines(rows):
    return ["\t".join(map(str, row)) + "\n" for row in rows]


def write(path, content, packing=""):
    target = path.with_name(path.name + packing)
    if packing.lower() == ".zip":
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("folder/_about.txt", "Made for a test.")
            archive.writestr(f"__MACOSX/._{path.name}", b"\xff")
            archive.writestr(f"folder/{path.name}", content)
    elif packing.lower() == ".tar.bz2":
        with tarfile.open(target, "w:bz2") as tar:
            member = tarfile.TarInfo(path.name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    else:
        target.write_bytes({"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress}[packing.lower()](content))
    return target


def plain(folder, pairs, name="pairs.tsv", packing=""):
    return write(folder / name, "".join(lines(pairs)).encode(), packing)


@pytest.mark.parametrize("seed", range(30))
def test_how_the_pairs_were_saved_changes_nothing(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(files, "BLOCK", chance.choice([100, 1 << 20]))
    pieces = ['"', '""', "'", ",", "\\", "niño", "é", "猫", "\u2028", "NULL", "7", "#"]
    pairs = [
        tuple(f"{chance.choice(pieces)} {side}{chance.choice(pieces[:8])}" for side in pair) for pair in PAIRS[:20]
    ]
    form, packing = FORMATS[seed % 6], PACKINGS[seed % 5]
    case = chance.choice([str.lower, str.upper])
    paths = []
    for name, rows in tables(pairs, form).items():
        chance.shuffle(rows)
        text = "".join(chance.choice(["", "", "\n", " \n"]) + line for line in lines(rows))
        text = unicodedata.normalize(chance.choice(["NFC", "NFD"]), text.replace("\n", chance.choice(["\n", "\r\n"])))
        paths.append(write(tmp_path / case(name), text.encode(chance.choice(["utf-8", "utf-8-sig"])), case(packing)))
    as_folder = form == "dump" and packing != ".zip" and chance.random() < 0.5
    found, dropped = read_pairs([tmp_path] if as_folder else paths, "es", 100)
    assert (sorted(found), dropped) == (sorted(pairs), {})


def test_a_larger_download_keeps_most_of_the_sample(tmp_path):
    old, dropped = read_pairs([plain(tmp_path, PAIRS[:270])], "es", 50)
    new, _ = read_pairs([plain(tmp_path, PAIRS[::-1])], "es", 50)
    assert (len(old), dropped) == (50, {"over the limit": 220})
    kept = [pair for pair in new if pair in PAIRS[:270]]
    assert len(kept) > 35 and kept == old[: len(kept)]


def test_dropped_lines_are_counted(tmp_path):
    rows = [PAIRS[0], PAIRS[0], (PAIRS[0][0], "Otra."), ("The end.", " "), ("No.", "No."), PAIRS[1]]
    found, dropped = read_pairs([plain(tmp_path, rows)], "es", 10)
    assert dropped == {"repeated": 1, "another translation": 1, "empty side": 1, "untranslated": 1}
    assert len(found) == 2 and found == read_pairs([plain(tmp_path, rows[::-1])], "es", 10)[0]


@pytest.mark.parametrize(
    ("language", "code"),
    [("zh", "cmn"), ("hi", "hin"), ("fa", "pes"), ("no", "nob"), ("tl", "tgl"), ("zh-yue", "yue"), ("als", "gsw")],
)
def test_wikipedia_codes_find_tatoeba_languages(tmp_path, language, code):
    plain(tmp_path, [(1, "eng", "A hat."), (2, code, "Right."), (3, "spa", "Wrong.")], "sentences.csv")
    plain(tmp_path, [(1, 2), (1, 3)], "links.csv")
    write(tmp_path / "links", b"not read: it has been unpacked", ".tar.bz2")
    assert read_pairs([tmp_path], language, 5) == ([("A hat.", "Right.")], {})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", b"", "line 1: the file is empty"),
        ("a.tsv", b"The hat.,El sombrero.\n", "line 1: expected a sentence, its translation"),
        ("a.tsv", b"The hat.\tEl sombrero.\n\n" * 9 + b"The ca", "line 19: expected a sentence.*'The ca'"),
        ("a.tsv", b"The hat.\tEl sombrero.\n" * 9 + b"The boy.\tEl ni\xf1o.\n", "line 10: not UTF-8"),
        ("a.tsv", b"1\tThe hat.\t2\tEl sombrero.\n3\tThe cat.\t4", "line 2: expected an id, a sentence"),
        ("links.csv", b"1\t2\n2\t1", "line 2: .* cut short"),
        ("links.csv", b"1\t2\n", "sentences.csv is missing"),
        ("deu-eng.tsv", b"The hat.\tDer Hut.\n", "holds the language deu, not es"),
        ("a.tsv", b"The hat.\t\n", "no English sentence has a translation"),
        ("a.zip", b"<html>", "cut short or damaged"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(files, "BLOCK", 50)
    with pytest.raises(LinkdescError, match=f"{name}.*{message}"):
        read_pairs([write(tmp_path / name, content)], "es", 5)


def test_a_wrong_path_or_pair_of_languages_is_refused(tmp_path):
    with pytest.raises(LinkdescError, match="no such file"):
        read_pairs([tmp_path / "absent"], "es", 5)
    file = plain(tmp_path, [("Le chat.", other) for _, other in PAIRS])
    with pytest.raises(LinkdescError, match="neither column is English"):
        read_pairs([file], "es", 5)
    with pytest.raises(LinkdescError, match="name the file"):
        read_pairs([tmp_path], "es", 5)


@pytest.mark.parametrize("packing", PACKINGS[1:])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_cut_download_is_refused(tmp_path, capfd, packing, share):
    file = plain(tmp_path, PAIRS, packing=packing)
    content = file.read_bytes()
    file.write_bytes(content[: int(len(content) * share)])
    with pytest.raises(LinkdescError, match="cut short or damaged") as caught:
        read_pairs([file], "es", 5)
    assert "\n" not in str(caught.value) and not capfd.readouterr().err


@pytest.mark.parametrize(
    ("name", "language", "count"),
    [("cmn-eng.zip", "zh", 24_818), ("Sentence pairs in English-Hindi.tsv.gz", "hi", 13_182)],
)
def test_every_line_of_a_real_download_is_accounted_for(shared, name, language, count):
    found, dropped = read_pairs([shared / "data" / "tatoeba" / name], language, 100)
    assert len(found) + sum(dropped.values()) == count
    assert sum(english.isascii() and not other.isascii() for english, other in found) > 95


def test_reading_needs_no_torch():
    code = "import sys, linkdesc_assets.descriptions.pairs.tatoeba; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
