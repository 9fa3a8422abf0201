// Users' text enters the page only as text nodes. The service counts offsets in code points, as Array.from does.
const WORDS = 6;
const find = (selector, within = document) => within.querySelector(selector);

function make(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value != null) node.setAttribute(name, value);
  node.append(...children.filter((child) => child != null));
  return node;
}

async function call(path, body) {
  const key = find("#key").value.trim();
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const reply = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
  const content = await reply.json().catch(() => ({ detail: `The server answered ${reply.status}.` }));
  if (!reply.ok) throw new Error(reply.status === 401 ? "Enter the service's key above." : content.detail);
  return content.results;
}

// Runs a request for a view, and shows its result unless a later one has begun.
async function run(view, request, show) {
  const status = find(".status", view);
  const turn = (view.turn = {});
  status.className = "status";
  status.textContent = "Reading…";
  try {
    const result = await request();
    if (view.turn !== turn) return;
    status.textContent = "";
    find(".result", view).hidden = false;
    show(result);
  } catch (error) {
    if (view.turn !== turn) return;
    status.classList.add("failed");
    status.textContent = error.message;
  }
}

function wordList(words) {
  const rows = words.flatMap(({ word, weight }) => {
    const bar = make("span", { class: "bar" });
    bar.style.width = `${(100 * weight) / words[0].weight}%`;
    return [make("span", { class: "word" }, word), bar, make("small", {}, weight.toFixed(2))];
  });
  return make("div", { class: "words" }, ...rows);
}

function articleLine(article) {
  if (!article) return make("p", { class: "hint" }, "No article is named.");
  const link = (href, text) => make("a", { href, target: "_blank", rel: "noreferrer" }, text);
  const { title, qid, id, score } = article;
  const name = qid ? link(`https://en.wikipedia.org/wiki/${encodeURIComponent(title.replaceAll(" ", "_"))}`, title) : title;
  const item = qid ? link(`https://www.wikidata.org/wiki/${qid}`, qid) : null;
  return make("p", { class: "article" }, name, " ", make("small", {}, item, id && ` ${id}`, ` score ${score.toFixed(2)}`));
}

const kindLabel = (kind) => (kind ? make("span", { class: "kind", "data-kind": kind }, kind) : null);

function card({ text, kind, words, article }) {
  const title = make("h2", {}, make("bdi", {}, text), " ", kindLabel(kind));
  return make("div", { class: "card" }, title, wordList(words), articleLine(article));
}

function highlighted(text, start, end) {
  const part = (from, to) => Array.from(text).slice(from, to).join("");
  return make("p", { dir: "auto" }, part(0, start), make("mark", {}, part(start, end)), part(end));
}

const reading = find("#reading");

function choose(mention, mark) {
  find(".chosen", reading)?.classList.remove("chosen");
  mark?.classList.add("chosen");
  find("#card").replaceChildren(card(mention));
}

function showMentions({ text, mentions }) {
  const characters = Array.from(text);
  let done = 0;
  reading.replaceChildren();
  for (const mention of mentions) {
    const attributes = { "data-kind": mention.kind, class: mention.article && "linked", tabindex: 0, role: "button" };
    const mark = make("mark", attributes, mention.text);
    mark.title = mention.words.map(({ word }) => word).join(", ");
    mark.onclick = () => getSelection().isCollapsed && choose(mention, mark);
    mark.onkeydown = (event) => event.key === "Enter" && choose(mention, mark);
    reading.append(characters.slice(done, mention.start).join(""), mark);
    done = mention.end;
  }
  reading.append(characters.slice(done).join(""));
  find("#legend").replaceChildren(...[...new Set(mentions.map(({ kind }) => kind))].filter(Boolean).map(kindLabel));
  find("#card").replaceChildren();
  if (mentions.length) choose(mentions[0], find("mark", reading));
}

// Returns how many UTF-16 units of the text come before a place in the page.
function unitsBefore(node, offset) {
  const range = new Range();
  range.setStart(reading, 0);
  range.setEnd(node, offset);
  return range.toString().length;
}

function describeUnits(start, end) {
  const text = reading.textContent;
  const chosen = text.slice(start, end);
  if (!chosen.trim()) return;
  const span = [end - chosen.trimStart().length, start + chosen.trimEnd().length].map((units) => Array.from(text.slice(0, units)).length);
  const request = () => call("describe", { texts: [text], spans: [[span]], words: WORDS });
  run(reading.closest("section"), request, ([result]) => choose(result.mentions[0]));
}

let selecting;
document.addEventListener("selectionchange", () => {
  clearTimeout(selecting);
  selecting = setTimeout(() => {
    const range = getSelection().isCollapsed ? null : getSelection().getRangeAt(0);
    if (range && reading.contains(range.commonAncestorContainer))
      describeUnits(unitsBefore(range.startContainer, range.startOffset), unitsBefore(range.endContainer, range.endOffset));
  }, 250);
});

reading.addEventListener("click", (event) => {
  if (event.target !== reading || !getSelection().isCollapsed) return;
  const { offsetNode: node, offset } = document.caretPositionFromPoint?.(event.clientX, event.clientY) ?? {};
  if (node?.parentNode !== reading) return;
  const words = new Intl.Segmenter(undefined, { granularity: "word" }).segment(node.data);
  const word = [offset, offset - 1].map((unit) => words.containing(unit)).find((found) => found?.isWordLike);
  if (word) getSelection().setBaseAndExtent(node, word.index, node, word.index + word.segment.length);
});

const VIEWS = {
  describe: {
    request: ({ text }) => call("describe", { texts: [text], marks: false, words: WORDS }),
    show: ([result]) => showMentions(result),
  },
  compare: {
    request: ({ first, second }) =>
      Promise.all([call("compare", { first, second }), call("describe", { texts: [first, second], words: WORDS })]),
    show([[{ same, similarity }], described], result) {
      const verdict = make("h2", { class: "wide" }, same ? "Same meaning " : "Different meanings ");
      verdict.append(make("small", {}, `similarity ${similarity.toFixed(2)}`));
      result.replaceChildren(verdict, ...described.map(({ mentions }) => card(mentions[0])));
    },
  },
  senses: {
    request: ({ texts, senses }) =>
      call("senses", { texts: texts.split("\n").filter((line) => line.trim()), senses: Number(senses) || null, words: WORDS }),
    show(members, result) {
      const cards = [];
      for (const { text, start, end, sense, words } of members) {
        cards[sense] ??= make("div", { class: "card" }, make("h2", {}, `Sense ${sense + 1}`), wordList(words));
        cards[sense].append(highlighted(text, start, end));
      }
      result.replaceChildren(...cards);
    },
  },
  ask: {
    request: (fields) => call("ask", fields),
    show([{ long, short }], result) {
      if (!long) return result.replaceChildren(make("p", {}, "The page holds no answer."));
      const [start, end] = short ? [short.start - long.start, short.end - long.start] : [0, 0];
      const paragraph = short ? highlighted(long.text, start, end) : make("p", { dir: "auto" }, long.text);
      result.replaceChildren(make("div", { class: "card" }, make("h2", {}, "Answer"), paragraph), ...(short?.words ? [card(short)] : []));
    },
  },
};

// Moves the mark of the selected line, or of the whole field, to the selection.
function markSelection(field) {
  const { value, selectionStart, selectionEnd } = field;
  const chosen = value.slice(selectionStart, selectionEnd).trimEnd();
  if (!chosen) return;
  const bare = (text) => text.replace(/\[\[|\]\]/g, "");
  const before = value.slice(0, selectionStart).replace(/.*$/, bare);
  const after = value.slice(selectionStart + chosen.length).replace(/^.*/, bare);
  field.value = `${before}[[${bare(chosen)}]]${after}`;
}

for (const view of document.querySelectorAll("section")) {
  const { request, show } = VIEWS[view.dataset.view];
  const form = find("form", view);
  let field;
  form.addEventListener("focusin", ({ target }) => (field = target.matches("textarea") ? target : field));
  find(".mark", form)?.addEventListener("click", () => field && markSelection(field));
  form.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    find(".result", view).hidden = true;
    run(view, () => request(Object.fromEntries(new FormData(form))), (results) => show(results, find(".result", view)));
  });
}

function showView() {
  const name = Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "describe";
  for (const view of document.querySelectorAll("section")) view.hidden = view.dataset.view !== name;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
}

addEventListener("hashchange", showView);
showView();
const health = await (await fetch("health")).json();
find("#key-field").hidden = !health.needs_key;
find("nav a[href='#ask']").hidden = !health.reader;
if (!health.needs_key && !reading.closest("section").turn) find("form").requestSubmit();
