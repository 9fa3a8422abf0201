import pytest

from linkdesc_assets.evaluation.benchmark_files import Document, Linking, Pairs
from linkdesc_assets.evaluation.benchmark_files.coarsewsd_20 import Senses
from linkdesc_assets.evaluation.benchmarks import score_model
from linkdesc_assets.text.spans import to_mention

PARIS, GUITAR = to_mention("The river runs through [[Paris]] to the sea."), to_mention("He plays the [[guitar]].")


def scores(describer, subset):
    return {one["measure"].removeprefix("b "): one["value"] for one in score_model(describer, "b", {"s": subset})}


def test_pairs_are_scored_by_compare(strict_describer):
    pairs = Pairs([PARIS] * 4, [PARIS, GUITAR, PARIS, GUITAR], [True, False, True, True])
    assert scores(strict_describer, pairs) == {"accuracy": 0.75}


def test_senses_are_sampled_and_scored(strict_describer):
    subset = Senses({"word": [(PARIS, "city")] * 20 + [(GUITAR, "instrument")] * 4})
    [(_, labels)] = subset.samples()
    assert (labels.count("city"), labels.count("instrument")) == (15, 4)
    assert scores(strict_describer, subset) == {"ARI, senses given": 1, "ARI, senses chosen": 1}


def test_linking_is_scored_against_any_gold_title(describer):
    golds = [{("es", "París"), ("en", "Lutetia")}, {("en", "Vienna")}, {("en", "Paris (mythology)")}]
    result = scores(describer, Linking([Document(PARIS.text, [(*PARIS[1:], frozenset(gold))]) for gold in golds]))
    assert result["share of links to known articles"] == pytest.approx(2 / 3, abs=1e-3)
    assert (result["precision, spans given"], result["recall, spans given"]) == pytest.approx((1 / 3, 1 / 2), abs=1e-3)
    assert (result["accuracy, spans given"], result["F1, spans found"]) == pytest.approx((1 / 3, 1 / 3), abs=1e-3)
