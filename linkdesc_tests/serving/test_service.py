"""The HTTP service and its page, as a process on loopback."""

import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from linkdesc_assets import Describer, LinkdescError
from linkdesc_assets.inference.added import AddedConcept
from linkdesc_assets.serving import batching, contract
from linkdesc_assets.stages import publishing
from linkdesc_tests.servers import browser_page, service, until

PARIS, MADRID = "They live in [[Paris]].", "They live in [[Vienna]]."


@pytest.fixture(scope="module")
def address(built, strict_model, tmp_path_factory):
    with service(built.command("serve", "--model", strict_model), tmp_path_factory.mktemp("serve") / "log") as address:
        yield address


def results(address, path, **body):
    reply = requests.post(f"{address}/{path}", json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()["results"]


def test_it_answers_as_python_does(address, strict_model):
    model = Describer.load(strict_model)
    texts, spans = [PARIS, "😀 [[a]] Paris", "We saw Vienna.", "", "Paris"], [None, [[8, 13]], None, None, []]
    options = {"language": "en", "words": 3, "candidates": 2}
    assert results(address, "describe", texts=texts, spans=spans, **options) == model.describe(texts, spans, **options)
    assert results(address, "compare", first=PARIS, second=[PARIS, MADRID]) == model.compare(PARIS, [PARIS, MADRID])
    assert results(address, "compare", first=["Paris", 0, 5], second="[[Paris]]") == [{"similarity": 1, "same": True}]
    assert results(address, "senses", texts=[PARIS, MADRID], senses=2) == model.senses([PARIS, MADRID], 2)
    assert results(address, "describe", texts=[]) == results(address, "senses", texts=[]) == []
    assert address.startswith("http://127.0.0.1:") and requests.get(f"{address}/health").json()["model"] == model.digest


def test_concurrent_clients_each_get_their_own_answer(address):
    def ask(number):
        text = f"{number} live in [[{('Paris', 'Vienna')[number % 2]}]]."
        [result] = results(address, "describe", texts=[text], words=1 + number % 3)
        return result["text"].split()[0], result["mentions"][0]["article"]["title"], len(result["mentions"][0]["words"])

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, range(96))) == [(str(n), ("Paris", "Vienna")[n % 2], 1 + n % 3) for n in range(96)]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("describe", b'{"texts": ["a", "[[b"]}', 422, "row 1: unbalanced brackets"),
        ("describe", b'{"texts": ["\\ud800"]}', 422, "UTF-8|unicode"),
        ("describe", b'{"texts": ["a"], "spans": [[[0, 9]]]}', 422, "outside a text of 1 characters"),
        ("describe", b'{"texts": ["a"], "language": "??"}', 422, "not a code"),
        ("describe", b'{"texts": ["a"], "word": 1}', 422, "word: Extra"),
        ("describe", b'{"texts": ', 422, "not JSON"),
        ("describe", b'{"texts": ["%s"]}' % (b"a" * 1_000_001), 413, "limit is 1,000,000"),
        ("describe", b'{"texts": [%s""]}' % (b'"",' * contract.MOST_TEXTS), 413, "5,001 texts"),
        ("describe", b" " * (contract.MOST_BYTES + 1), 413, "4,000,000 bytes"),
        ("compare", b'{"first": "a", "second": "[[b]]"}', 422, "exactly one span"),
        ("senses", b'{"texts": ["[[a]]"], "senses": 2}', 422, "1 texts into 2 senses"),
        ("ask", b'{"question": "a", "page": "b"}', 404, "no reader"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_bad_input_is_refused_with_its_cause(address, path, body, status, cause):
    reply = requests.post(f"{address}/{path}", body, headers={"Content-Type": "application/json"})
    assert reply.status_code == status and any(part in reply.json()["detail"] for part in cause.split("|")), reply.text


def test_another_site_cannot_use_it(address):
    assert requests.get(f"{address}/health", headers={"Host": "example.org"}).status_code == 403
    assert (
        requests.post(f"{address}/describe", '{"texts": []}', headers={"Content-Type": "text/plain"}).status_code == 415
    )


def test_schemathesis_finds_no_server_error(address, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{address}/openapi.json", "--seed", "1"]
    command += ["--checks", "not_a_server_error,response_schema_conformance", "--max-examples", "40", "--no-color"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "Tested: 5" in done.stdout, done.stdout[-3000:]


def test_a_full_queue_refuses_at_once_and_one_fault_spoils_no_other_job(monkeypatch):
    monkeypatch.setattr(batching, "MOST_WAITING", 3)
    started, release, batches = threading.Event(), threading.Event(), []

    def work(items):
        started.set()
        release.wait(30)
        batches.append(items)
        if "bad" in items:
            raise LinkdescError("bad")
        return [item.upper() for item in items]

    async def clients(batcher):
        first = asyncio.create_task(batcher.run(0, work, ["a"], 1))
        await asyncio.to_thread(started.wait, 30)
        queued = [asyncio.create_task(batcher.run(0, work, items, 1)) for items in (["b", "c"], ["bad"], ["d"])]
        await asyncio.sleep(0)
        with pytest.raises(batching.Busy):
            await batcher.run(0, work, ["e"], 1)
        release.set()
        return await asyncio.gather(first, *queued, return_exceptions=True)

    answers = asyncio.run(clients(batcher := batching.Batcher()))
    batcher.close()
    assert list(map(str, answers)) == ["['A']", "['B', 'C']", "bad", "['D']"]
    assert batches[:2] == [["a"], ["b", "c", "bad", "d"]]


def test_another_address_needs_a_key(built):
    done = built.run("serve", "--host", "0.0.0.0")
    assert done.returncode == 1 and "needs a key: set LINKDESC_API_KEY" in done.stderr


def test_with_a_key_it_takes_up_a_new_model_and_drops_no_request(project):
    key, log = "sesame-91c2", project.folder / "log"
    headers, stop, titles = {"Authorization": f"Bearer {key}"}, threading.Event(), []

    def client():
        while not stop.is_set():
            reply = requests.post(f"{address}/describe", json={"texts": ["We met [[Zqxwvk]]."]}, headers=headers)
            reply.raise_for_status()
            titles.append((reply.json()["results"][0]["mentions"][0]["article"] or {}).get("title"))

    with service(project.command("serve"), log, env=os.environ | {"LINKDESC_API_KEY": key}) as address:
        for wrong in ({}, {"Authorization": "Bearer é"}):
            assert requests.post(f"{address}/describe", json={"texts": []}, headers=wrong).status_code == 401
        with ThreadPoolExecutor() as pool:
            running = pool.submit(client)
            try:
                until(lambda: titles)
                publishing.add_concepts(
                    project.settings, [AddedConcept(title="Zqxwvk", sentences=["We met [[Zqxwvk]]."])]
                )
                until(lambda: titles[-1] == "Zqxwvk" or running.done())
                (project.folder / "data" / "model" / "manifest.json").unlink()
                until(lambda: "Keeping the model" in log.read_text())
            finally:
                stop.set()
            running.result()
        assert titles[0] != "Zqxwvk" == titles[-1]
        with browser_page(address) as page:
            page.get_by_role("button", name="Describe").click()
            expect(page.get_by_text("Enter the service's key")).to_be_visible()
            page.get_by_label("Key").fill(key)
            page.get_by_role("button", name="Describe").click()
            expect(page.locator("#reading")).to_be_visible()
    assert key not in log.read_text()


def test_the_page_describes_mentions_and_any_selected_word(address):
    text = "😀👩‍👩‍👧 <img src=x onerror=alert(1)> [[x]] שלום עולם, they live in Paris with gold."
    with browser_page(address, viewport={"width": 390, "height": 800}) as page:
        page.get_by_label("Paste a text").fill(text)
        page.get_by_role("button", name="Describe").click()
        expect(page.locator("#reading")).to_have_text(text)
        assert page.locator("main img").count() == 0
        page.locator("#reading mark", has_text="Paris").click()
        expect(page.locator("#card a").first).to_have_attribute("href", "https://en.wikipedia.org/wiki/Paris")
        [mention] = results(
            address, "describe", texts=[text], spans=[[[text.index("Paris"), text.index(" with")]]], words=6
        )[0]["mentions"]
        expect(page.locator("#card .word").first).to_have_text(mention["words"][0]["word"])
        for word in ("עולם", "live"):
            page.evaluate("(word) => { getSelection().removeAllRanges(); window.find(word, true, true, true) }", word)
            expect(page.locator("#card h2 bdi")).to_have_text(word)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        expect(page.get_by_role("link", name="Ask")).to_be_hidden()


def test_the_page_compares_and_sorts(address):
    with browser_page(address) as page:
        view = page.locator("section:visible")
        page.get_by_role("link", name="Compare").click()
        page.get_by_label("One sentence").fill("😀 They live in [[Paris]].")
        page.get_by_label("Another").fill("😀 They live in Paris.")
        view.get_by_role("button", name="Compare").click()
        expect(view.get_by_role("status")).to_contain_text("mark exactly one span")
        page.get_by_label("Another").evaluate("(field) => { field.focus(); field.setSelectionRange(16, 21) }")
        view.get_by_role("button", name="Mark").click()
        view.get_by_role("button", name="Compare").click()
        expect(view.locator("h2").first).to_contain_text("Same meaning")

        page.get_by_role("link", name="Senses").click()
        page.get_by_label("Sentences").fill("😀 <b>[[Paris]]</b>\n\nمرحبا [[gold]]\n😀 <b>[[Paris]]</b>")
        view.get_by_role("spinbutton").fill("2")
        view.get_by_role("button", name="Sort").click()
        expect(view.locator(".card").first.locator("p")).to_have_text(["😀 <b>Paris</b>"] * 2)
        expect(view.locator(".card mark")).to_have_text(["Paris", "Paris", "gold"])
