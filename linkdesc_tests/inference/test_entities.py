"""Users' own entities, in bulk."""

import shutil

import pytest

from linkdesc_assets import Describer, LinkdescError
from linkdesc_assets.inference.added import AddedConcept
from linkdesc_assets.inference.entity_files import read_entities
from linkdesc_assets.stages import publishing
from linkdesc_assets.stages.own_concepts import add_to_folder

TABLE = "id,name,aliases,examples\nC-1,Paris Zqxwvk,Zqxwvk|ZQ,They met Zqxwvk there.\n007,Wxyvq Works,,\n"
ENTITIES = [
    AddedConcept(title="Paris Zqxwvk", id="C-1", aliases=["Zqxwvk", "ZQ"], sentences=["They met [[Zqxwvk]] there."]),
    AddedConcept(title="Wxyvq Works", id="007"),
]


def entities_in(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return read_entities(tmp_path / name)


def ids(folder):
    texts = ["They met Zqxwvk there.", "They met [[Wxyvq Works]].", "They met [[Paris]] there."]
    return [(article or {}).get("id") for [article] in Describer.load(folder).link(texts)]


def test_tables_of_any_form_give_the_same_entities(tmp_path):
    saved = "\ufeff" + TABLE.replace("id,name", "ID, Name").replace("|", " ; ").replace("\n", "\r\n\r\n")
    lines = (
        '{"id": "C-1", "name": "Paris Zqxwvk", "aliases": ["Zqxwvk", "ZQ"], "examples": "They met [[Zqxwvk]] there."}\n'
    )
    for name, text in {
        "a.csv": TABLE,
        "b.csv": saved,
        "d.csv": TABLE.replace("Zqxwvk|ZQ", '"[""Zqxwvk"", ""ZQ""]"'),
        "c.jsonl": lines + '{"Name": "Wxyvq Works", "id": "007"}',
    }.items():
        assert entities_in(tmp_path, name, text) == ENTITIES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("firm\nA", "no column 'name'. Its columns are 'firm'"),
        ("name\n", "holds no entity"),
        ("id,name\n1,A\n\n2,", r"row 2 \(line 4\): the name is empty"),
        ("id,name,qid\n1,A,Q5\n2,B,Q5", "Q5 has two ids"),
        ("name,qid\nA,42", "not a Wikidata item"),
        ("name,examples\nAcme,They grew.", "holds neither the name nor an alias"),
    ],
)
def test_a_mistake_names_its_row(tmp_path, text, message):
    with pytest.raises(LinkdescError, match=message):
        entities_in(tmp_path, "a.csv", text)


def test_a_project_keeps_them_through_later_builds(project):
    (table := project.folder / "clients.csv").write_text(TABLE)
    assert "Added 2 entities" in project.run("add-entities", table).stderr
    publishing.add_concepts(project.settings, ENTITIES)
    assert len(project.settings.added_concepts.read_text().splitlines()) == 2
    project.edit("steps = 150", "steps = 150\ndrop_common = 1")
    project.add("[evaluation]\ntolerance = 1")
    assert "published_model" in project.make()
    assert ids(project.folder / "data" / "model") == ["C-1", "007", None]
    with pytest.raises(LinkdescError, match="belongs to a project"):
        add_to_folder(project.folder / "data" / "model", ENTITIES)


def test_a_bare_folder_takes_them_and_keeps_the_users_files(built, empty):
    folder = shutil.copytree(built.folder / "data" / "model", empty.folder / "ours")
    (folder / "notes.txt").write_text("Ours.")
    add_to_folder(folder, ENTITIES[1:])
    (table := empty.folder / "clients.csv").write_text("\n".join(TABLE.splitlines()[:2]))
    assert empty.run("add-entities", table, "--model", "ours").returncode == 0
    assert (ids(folder), (folder / "notes.txt").read_text()) == (["C-1", "007", None], "Ours.")
    assert [path.name for path in empty.folder.iterdir() if path.is_dir()] == ["ours"]
