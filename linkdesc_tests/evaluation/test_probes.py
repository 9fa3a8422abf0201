from collections import Counter

import pytest

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.probes import Probe, load_probes
from linkdesc_assets.text.spans import Mention

SEAL = """[[probe]]
name = "seal"
same = false
sentences = ["A [[seal]] swam by.", "Él rompió el [[sello]]."]
"""


def test_built_in_probes_cover_both_outcomes():
    assert Counter((probe.group, probe.same) for probe in load_probes()) == {
        ("core", True): 8,
        ("core", False): 4,
        ("development", True): 20,
        ("development", False): 20,
    }


def test_one_sentence_can_hold_both_spans():
    (probe,) = [probe for probe in load_probes() if probe.name.startswith("Malibu")]
    assert probe.first.text == probe.second.text
    assert probe.first.anchor == probe.second.anchor == "Malibu"
    assert probe.first.end < probe.second.start


def test_limits_on_shared_words():
    probes = {probe.same: probe for probe in load_probes()}
    assert [shared for shared in range(11) if probes[True].passes(shared)] == [7, 8, 9, 10]
    assert [shared for shared in range(11) if probes[False].passes(shared)] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("text", [SEAL, "\ufeff" + SEAL.replace("\n", "\r\n"), SEAL + 'group = "core"'])
def test_users_probes_follow_the_built_in_ones(tmp_path, text):
    path = tmp_path / "mine.toml"
    path.write_bytes(text.encode())
    mine = Probe("seal", "user", False, Mention("A seal swam by.", 2, 6), Mention("Él rompió el sello.", 13, 18))
    assert load_probes([path]) == [*load_probes(), mine]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no probes found"),
        (SEAL.replace("[[probe]]", "[probe]"), "no probes found"),
        (SEAL.replace("[[probe]]", "[[probes]]"), "unknown key 'probes'"),
        (SEAL.replace("false", "no"), "not TOML.*line 3"),
        (SEAL.replace("false", '"false"'), "probe 1: 'same' must be true or false"),
        (SEAL.replace("same = false", ""), "probe 1: 'same' is missing"),
        (SEAL.replace("same", "alike"), "probe 1: unknown key 'alike'"),
        (SEAL.replace('"A [[seal]] swam by."', "1"), "'sentences' must be a list of strings"),
        (SEAL.replace("[[seal]]", "seal"), "exactly two spans.*found 1"),
        (SEAL + SEAL.replace("seal]]", "seal"), "probe 2: unbalanced brackets"),
        (SEAL + SEAL, "already has the name 'seal'"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(tmp_path, text, message):
    path = tmp_path / "mine.toml"
    path.write_text(text, encoding="utf-8")
    with pytest.raises(LinkdescError, match=f"mine.toml: .*{message}"):
        load_probes([path])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(LinkdescError, match=r"absent\.toml: cannot read"):
        load_probes([tmp_path / "absent.toml"])
