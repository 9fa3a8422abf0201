"""What goes through the teacher again."""

import bz2
import random
import re

import pytest

from linkdesc_assets.stages import teaching
from linkdesc_assets.stages.layout import need


def edited(page, rng):
    """The page with a new first paragraph, and a word changed in most of its sentences."""
    head, opening, text = page.partition('xml:space="preserve">')
    return head + opening + f"A new lead, number {rng.random()}, on [[France]].\n\n" + text.replace(" the ", " that ")


@pytest.mark.slow
def test_when_one_page_in_a_hundred_changes_under_three_mentions_in_a_hundred_are_read_again(built, empty, shared):
    mirror = shared / "data" / "mirror"
    start, *pages = re.split("(?=<page>)", bz2.decompress(min(mirror.rglob("enwiki-*.bz2")).read_bytes()).decode())
    pages, rng, dump = pages[:600], random.Random(0), empty.folder / "en.xml"
    empty.config.write_text(f'languages = []\nmirror = "{mirror}"\nfiles.en = "en.xml"\n{built.config.read_text()}')
    empty.edit("shard = 32", "words = 2000\nmentions = 4")
    empty.add("[concepts]\ncount = 1000")

    def mentions_read(changed):
        text = "".join(edited(page, rng) if number in changed else page for number, page in enumerate(pages))
        dump.write_text(f"{start}{text}</mediawiki>", "utf-8")
        empty.make("teacher_features")
        return need(empty.settings, "teacher_features").info["computed"]

    everything = mentions_read([])
    assert everything > 4000
    assert 0 < mentions_read(rng.sample(range(600), 6)) < 0.03 * everything


def test_shards_are_dealt_out_to_the_gpus_and_a_finished_one_is_not_dealt_again(project):
    project.edit("{span}<mask>", "{span} <mask>.")
    project.add("[execution]\ngpus = 3")
    steps, missing = teaching.teacher_steps(project.settings)
    assert (len(steps), missing) == (3, need(project.settings, "teacher_features").info["rows"])
    teaching.answer_shards(project.settings, steps[0])
    again, left = teaching.teacher_steps(project.settings)
    assert sum(map(len, again)) == len(steps[1] + steps[2])
    project.make("teacher_features")
    assert need(project.settings, "teacher_features").info["computed"] == left < missing


@pytest.mark.parametrize(("old", "new"), [("shard = 32", "shard = 64"), ("[teacher]", "workers = 1\n[teacher]")])
def test_how_work_is_cut_up_puts_nothing_out_of_date(project, old, new):
    project.edit(old, new)
    assert project.make() == []
