"""The reader's branch, built through Dagster with a tiny model, which learns the sample questions by heart."""

import json
import shutil

import pytest
import torch
import transformers

from linkdesc_assets import Answerer, LinkdescError
from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.qa.examples import stored
from linkdesc_assets.qa.model import Grid, Heads, Member
from linkdesc_assets.qa.pages import TextPage
from linkdesc_assets.qa.passages import Passages
from linkdesc_assets.qa.scoring import Thresholds, mark, passing, pooled
from linkdesc_assets.settings import parse_settings
from linkdesc_assets.stages import questions
from linkdesc_assets.stages.layout import need
from linkdesc_assets.stages.pruning import prune
from linkdesc_assets.stages.recipes import stage_of
from linkdesc_assets.wiki.lookup import article_text
from linkdesc_tests.builds import computed
from linkdesc_tests.conftest import SEED, Project, save_tiny_model
from linkdesc_tests.servers import browser_page, service
from linkdesc_tests.wandb_runs import read_run

QA = '[qa]\nbackbone = "{}"\nmodels = 2\nshortlist = 2\nepochs = 40\nrate = 2e-3\nfrozen = 0\nprecision = "fp32"'


@pytest.fixture(scope="module")
def reader(built, tmp_path_factory):
    save_tiny_model(backbone := tmp_path_factory.mktemp("backbone"), damped=False)  # answers depend on context
    project = Project(shutil.copytree(built.folder, tmp_path_factory.mktemp("reader") / "copy", symlinks=True))
    project.add(f"{QA.format(backbone)}\nseed = {SEED}")
    project.first_build = project.build("--until", "qa_report")
    return project


@pytest.fixture
def answerer(reader):
    return Answerer.load(reader.folder / "data" / "answerer", precision="fp32")


def examples(project, split):
    return list(stored(need(project.settings, "qa_examples").path / f"{split}.parquet"))


def guesses(ensemble, own):
    return list(ensemble.guesses((example.question, example.page, example.candidates) for example in own))


def make(settings):
    stages = {name: stage_of(name) for name in ("qa_examples", "qa_model", "qa_thresholds", "qa_report")}
    made = [
        (name, key, own.recipe(settings, key).build()) for name, own in stages.items() for key in own.keys(settings)
    ]
    return [name + key for name, key, artifact in made if artifact.computed]


def test_the_branch_is_built_alone_and_learns(reader, answerer):
    assert computed(reader.first_build) == {"qa_examples": 1, "qa_model": 2, "qa_thresholds": 1, "qa_report": 1}
    for member in "12":
        history = need(reader.settings, "qa_model", member).info["history"]
        assert history[-1]["loss"] < 0.4 * history[0]["loss"]
    own = examples(reader, "train")
    assert mark(zip(own, guesses(answerer.ensemble, own), strict=True))[1].best.f1 > 0.25


def test_the_report_and_the_submission_are_the_readers_answers(reader, answerer):
    own, report = examples(reader, "test"), need(reader.settings, "qa_report")
    found = guesses(answerer.ensemble, own)
    long, short = mark(zip(own, found, strict=True))
    expected = [long.best.f1, short.best.f1, pooled(*passing(long, short, answerer.thresholds)).f1]
    values = list(report.info.values())
    assert [*values[:2], values[-1]] == pytest.approx(expected, abs=1e-4)
    rows = dict(line.split(",") for line in (report.path / "submission.csv").read_text().splitlines()[1:])
    spans = [answerer.thresholds.apply(guess).long for guess in found]
    assert [rows[f"{example.id}_long"] for example in own] == [f"{s[0]}:{s[1]}" if s else "" for s in spans]
    assert own[0].question in (report.path / "report.html").read_text()


def test_an_ensemble_sums_logits_and_a_cascade_reads_less(reader, answerer, monkeypatch):
    ensemble, [example, *_] = answerer.ensemble, examples(reader, "train")
    passages = ensemble.passages.of(example.question, example.page, example.candidates)
    logits = torch.stack(
        [own.heads(own.states(passages), Grid.of(passages, ensemble.device))[0] for own in ensemble.members]
    )
    read, states = [], Member.states
    monkeypatch.setattr(Member, "states", lambda member, own: read.append(len(own)) or states(member, own))
    for shortlist, sizes in ((0, [len(passages)] * 2), (2, [len(passages), 2])):
        ensemble.shortlist, read[:] = shortlist, []
        rows = logits[0].topk(shortlist or len(passages)).indices
        best, [guess] = rows[logits.sum(0)[rows].argmax()], guesses(ensemble, [example])
        assert (guess.long, read) == (passages[best].candidate, sizes)
        assert guess.long_score == pytest.approx(logits[:, best].mean().sigmoid().item(), abs=1e-4)


def test_an_answer_does_not_depend_on_its_batch(reader, answerer):
    own = examples(reader, "train")[:9]
    together = guesses(answerer.ensemble, own)
    answerer.ensemble.at_once = 1
    for one, other in zip(together, guesses(answerer.ensemble, own), strict=True):
        assert (one.long, one.short, one.short_score) == (
            other.long,
            other.short,
            pytest.approx(other.short_score, abs=1e-3),
        )


def test_end_scores_see_the_start(answerer):
    heads, page = answerer.ensemble.members[0].heads, TextPage("river city metal planet")
    passages = answerer.ensemble.passages.of("which", page, page.paragraphs)
    states, grid = answerer.ensemble.members[0].states(passages), Grid.of(passages, answerer.ensemble.device)
    first, second = heads.ends(states, grid, torch.tensor([[1, 2]], device=states.device))[0]
    assert second[1] < -1000 < first[1]
    assert (first[3] - first[4]).item() != pytest.approx((second[3] - second[4]).item(), abs=1e-3)


def test_a_squad_tuned_checkpoint_lends_its_span_head(tiny_model, tmp_path):
    network = transformers.AutoModelForQuestionAnswering.from_pretrained(tiny_model).eval()
    network.save_pretrained(shutil.copytree(tiny_model, tmp_path / "tuned"))
    member, tokenizer = Member.start(locate(str(tmp_path / "tuned")), short_classifier=False)
    page = TextPage("river city " * 20)
    [passage] = passages = Passages(tokenizer, 128).of("which", page, page.paragraphs)
    starts = member.heads(member.states(passages), Grid.of(passages, torch.device("cpu")))[2][0, 1:]
    expected = network(torch.tensor([passage.ids.tolist()])).start_logits[0, passage.first : -1]
    torch.testing.assert_close(starts.softmax(0), expected.softmax(0), atol=1e-4, rtol=0)
    assert Heads(4, True).has_short is not member.heads.has_short is None


def test_answers_are_spans_of_the_page_with_their_description(reader, answerer, describer):
    answerer.thresholds, answerer.describer = Thresholds(0, 0), describer
    page = "😀 The cafe\u0301 is in Paris.\r\n\r\n<mask> [[It]] has a guitar </s>."
    long, short = (result := answerer.ask("Where is it?", page))["long"], result["short"]
    assert long["text"] in page.split("\r\n\r\n")
    assert long["start"] <= short["start"] < short["end"] <= long["end"]
    assert [page[own["start"] : own["end"]] for own in (long, short)] == [long["text"], short["text"]]
    span = short["start"] - long["start"], short["end"] - long["start"]
    assert short["words"] == describer.describe(long["text"], [span])["mentions"][0]["words"]
    assert [own["long"] for own in answerer.ask(["", "Where?"], [page, " "])] == [None, None]
    answerer.thresholds = Thresholds(0, 1.1)
    assert answerer.ask("Where is it?", page) == {"question": "Where is it?", "long": long, "short": None}


def test_an_article_is_found_by_any_case_of_its_title(reader, answerer):
    text = article_text(folder := reader.folder / "data" / "articles" / "en", "solar_system")
    assert [own[:16] for own in text.split("\n\n")] == ["The Solar System", "Venus is so brig"]
    answerer.articles, answerer.thresholds = folder, Thresholds(0, 0)
    assert answerer.ask("What is bright?", article="Solar System") == answerer.ask("What is bright?", text)


@pytest.mark.slow
def test_ask_reads_files_as_windows_saves_them(reader, answerer):
    own = examples(reader, "train")
    example = next(one for one in own if answerer.ask(one.question, one.text)["short"])
    (reader.folder / "page.txt").write_bytes(example.text.replace("\n", "\r\n").encode("utf-8-sig"))
    [result] = reader.json("ask", example.question, "--page", "page.txt")
    assert example.text[result["short"]["start"] : result["short"]["end"]] == result["short"]["text"]
    assert len(result["short"]["words"]) > 0
    lines = [json.dumps({"Question": example.question, "page": page}) for page in (example.text, "")]
    stdin = "\r\n\r\n".join(lines).encode("utf-8-sig")
    assert [one["long"] for one in reader.json("ask", "--input", "-", stdin=stdin)] == [result["long"], None, None]
    assert reader.run("ask", "Why?", "--page", "-").stdout == "The page holds no answer.\n"


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["Why?"], b"", "either --page FILE or --article"),
        (["Why?", "--article", "Absent"], b"", "none with prose that is called 'Absent'"),
        (["Why?", "--page", "-"], b"\xff\xfe", "standard input: a text is not valid UTF-8"),
        (["--input", "-"], b'{"question": "Why?"}', 'line 1: expected an object with the texts "question" and "page"'),
        (["Why?", "--page", "-", "--model", "absent"], b"", "no reader at absent"),
    ],
)
def test_a_mistake_gets_one_line(reader, arguments, stdin, cause):
    done = reader.run("ask", *arguments, stdin=stdin)
    assert (done.returncode != 0, done.stdout, done.stderr.count("\n"), cause in done.stderr) == (True, "", 1, True)


def test_a_change_repeats_only_the_work_that_it_touches(reader, tmp_path):
    project = Project(shutil.copytree(reader.folder, tmp_path / "copy", symlinks=True))
    assert make(project.settings) == []
    project.edit("shortlist = 2", "shortlist = 0")
    assert make(project.settings) == ["qa_thresholds", "qa_report"]
    project.edit("models = 2", "models = 1")
    assert make(project.settings) == ["qa_thresholds", "qa_report"]
    assert [path.parent.name for path in prune(project.settings, ["unused"], False)] == ["qa_model"]


def test_the_real_examples_go_through_training_and_both_scorers(shared, tiny_bart, tmp_path):
    from linkdesc_assets.stages.tracked import track_answers

    names = {"train": "simplified-train-4", "valid": "original-dev-2", "test": "simplified-dev-10"}
    own = {split: str(shared / "data" / "qa" / f"nq-{name}.jsonl.gz") for split, name in names.items()}
    own |= {"backbone": str(tiny_bart), "short_classifier": False, "batch": 4}
    settings = parse_settings({"qa": own, "wandb": {"profile": "a", "profiles": {"a": {"offline": True}}}}, tmp_path)
    make(settings)
    assert questions.qa_examples(settings).current().info["questions"] == {"train": 4, "valid": 2, "test": 10}
    report = need(settings, "qa_report")
    assert len((report.path / "submission.csv").read_text().splitlines()) == 21
    assert len(report.info) == 6
    [link] = track_answers(settings).values()
    assert report.info.items() <= read_run(link).summary.items()


def test_only_the_sample_preset_has_questions_of_its_own(tmp_path):
    assert parse_settings({"preset": "full"}, tmp_path).qa is None
    with pytest.raises(LinkdescError, match=r"qa\.train: name the files"):
        parse_settings({"qa": {}}, tmp_path)


def test_the_service_and_its_page_answer_a_question(reader, tmp_path):
    answerer = Answerer.load(reader.folder / "data" / "answerer")
    asked = ((example, answerer.ask(example.question, example.text)) for example in examples(reader, "train"))
    example, expected = next(pair for pair in asked if pair[1]["short"] and pair[1]["short"]["score"] > 0.5)
    with service(reader.command("serve"), tmp_path / "log") as address, browser_page(address) as page:
        page.get_by_role("link", name="Ask").click()
        page.get_by_label("Question").fill(example.question)
        page.get_by_label("Page, with").fill(example.text)
        page.get_by_role("button", name="Ask").click()
        assert page.locator("section:visible .card mark").inner_text() == expected["short"]["text"]
