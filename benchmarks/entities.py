"""How often users' own entities are linked by their short forms, and how often a homonym is taken for one.

    python benchmarks/entities.py data/model

The cases in entities.jsonl are model-written. Generated companies bring the table to 1,000 entities. Each entity has
its name and short forms, and in the second run one example sentence too. A homonym's mark only says where to look:
texts are read with no marks, and then with the mark given. The rule's weights were chosen on these cases.
"""

import argparse
import json
import random
from dataclasses import replace
from pathlib import Path

from linkdesc_assets import Describer
from linkdesc_assets.inference.added import AddedConcept
from linkdesc_assets.inference.adding import with_concepts
from linkdesc_assets.text.spans import to_mention

CASES = [json.loads(line) for line in Path(__file__).with_suffix(".jsonl").read_text("utf-8").splitlines()]
ENTITIES = 1000
EXAMPLE = "[[{}]] has been a client of ours since 2019."


def entities(examples: bool) -> list[AddedConcept]:
    """Return the cases' entities, and then generated ones."""
    rng = random.Random(0)
    names = [(case["name"], case["aliases"]) for case in CASES]
    while len(names) < ENTITIES:
        short = "".join(rng.choice("bdfklmnprstvz") + rng.choice("aeiou") for _ in range(3)).title()
        names.append((f"{short} {rng.choice(['Systems', 'Foods', 'Partners', 'Energy', 'Labs'])}", [short]))
    return [
        AddedConcept(title=name, id=str(number), aliases=aliases, sentences=[EXAMPLE.format(aliases[0])] * examples)
        for number, (name, aliases) in enumerate(names)
    ]


def linked(describer: Describer, kind: str, numbers: range, marked: bool) -> list[bool]:
    """Return whether each sentence of a kind has its case's entity linked at its mark."""
    cases = [(str(number), to_mention(text)) for number in numbers for text in CASES[number][kind]]
    results = describer.describe([mention.marked() if marked else mention.text for _, mention in cases])
    return [
        any(
            found["start"] < mention.end and found["end"] > mention.start and (found["article"] or {}).get("id") == id
            for found in result["mentions"]
        )
        for (id, mention), result in zip(cases, results, strict=True)
    ]


def main(describer: Describer) -> None:
    """Print the shares that are linked."""
    model = describer.link_model
    for examples in (False, True):
        taught = Describer(replace(model, articles=with_concepts(model, entities(examples))))
        for marked in (False, True):
            shares = [
                f"{kind}, {half} cases {sum(hits)}/{len(hits)}"
                for kind in ("meant", "homonyms")
                for first, half in enumerate(("even", "odd"))
                if (hits := linked(taught, kind, range(first, len(CASES), 2), marked))
            ]
            print(
                f"{'one example' if examples else 'names alone'}, {'marked' if marked else 'no marks'}:",
                *shares,
                sep="  ",
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    main(Describer.load(parser.parse_args().model))
