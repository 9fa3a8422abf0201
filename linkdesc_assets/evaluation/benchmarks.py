"""Figures on public benchmarks, for a model and for the baselines."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from linkdesc_assets.evaluation.benchmark_files.subset import Embed, Outcome, Subset
from linkdesc_assets.evaluation.figures import COMMONEST, CONSTANT, TEACHER, Figure, figure
from linkdesc_assets.runtime.progress import progress

if TYPE_CHECKING:
    from linkdesc_assets.evaluation.baselines import PromptedTeacher
    from linkdesc_assets.inference.describer import Describer

Subsets = Mapping[str, Subset]


def score_model(describer: Describer, benchmark: str, subsets: Subsets, system: str = "model") -> list[Figure]:
    """Return the figures of the calls that users make: `describe`, `compare` and `senses`."""
    return _figures(benchmark, subsets, system, lambda subset: subset.score(describer))


def score_anchors(describer: Describer, benchmark: str, subsets: Subsets) -> list[Figure]:
    """Return the figures of the table of anchors that the model's index holds."""
    return _figures(benchmark, subsets, COMMONEST, lambda subset: subset.score_anchors(describer.link_model.articles))


def score_constant(benchmark: str, subsets: Subsets) -> list[Figure]:
    """Return the figures of the best constant answer."""
    return _figures(benchmark, subsets, CONSTANT, lambda subset: subset.score_constant())


def score_vectors(embed: Embed, benchmark: str, subsets: Subsets, system: str) -> list[Figure]:
    """Return the figures of a baseline that gives vectors."""
    return _figures(benchmark, subsets, system, lambda subset: subset.score_vectors(embed))


def score_teacher(teacher: PromptedTeacher, benchmark: str, subsets: Subsets) -> list[Figure]:
    """Return the figures of the prompted teacher, by its vectors or by its words."""
    by_vectors = score_vectors(lambda mentions: [teacher.vectors(mentions)], benchmark, subsets, TEACHER)
    return by_vectors + _figures(benchmark, subsets, TEACHER, lambda subset: subset.score_words(teacher.top_words))


def notes_of(benchmark: str, subsets: Subsets) -> dict[str, str]:
    """Return what each of a benchmark's measures means."""
    return {f"{benchmark} {measure}": note for subset in subsets.values() for measure, note in subset.notes.items()}


def word_measures(benchmark: str, subsets: Subsets) -> list[tuple[str, str]]:
    """Return the measure and the subset of each figure that judges a description's words on a whole subset."""
    return [
        (f"{benchmark} {measure}", name)
        for name, subset in subsets.items()
        if subset.judges_words
        for measure in subset.notes
    ]


def _figures(
    benchmark: str, subsets: Subsets, system: str, score: Callable[[Subset], Iterable[Outcome]]
) -> list[Figure]:
    figures = []
    for name, subset in progress(subsets.items(), desc=f"{benchmark}, {system}", unit=" sets"):
        for measure, values, counted, groups, part in score(subset):
            label = f"{name}, {part}" if part else name
            figures += figure(f"{benchmark} {measure}", label, system, values, counted, groups)
    return figures
