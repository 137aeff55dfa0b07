// The page searches the proxy as it would search the engine. client.js adds the session and
// reports clicks on elements that have data-ctxrank-doc.
const { index, dashboard } = document.body.dataset;
const $ = (selector, within = document) => within.querySelector(selector);
const box = $("input");
let latest = 0;

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

async function json(path, options) {
  const response = await fetch(path, options);
  const body = await response.json();
  if (!response.ok) throw new Error(body.error?.reason ?? response.statusText);
  return body;
}

function row(hit, rank) {
  const item = $("#hit").content.firstElementChild.cloneNode(true);
  $(".rank", item).textContent = rank;
  $(".title", item).textContent = hit._source.title || hit._id;
  $(".text", item).textContent = hit._source.text;
  $(".category", item).textContent = (hit._source.categories[0] ?? "").replaceAll("/", " › ");
  return item;
}

function ourRow(hit, rank, { before, reason }) {
  const item = row(hit, rank), title = element("button", $(".title", item).textContent, "title");
  item.dataset.ctxrankDoc = hit._id;
  $(".title", item).replaceWith(title);
  title.addEventListener("click", () => item.classList.add("opened"));
  if (before !== rank) {
    const rose = before > rank;
    const badge = element("b", `${rose ? "▲" : "▼"} from ${before}`, rose ? "up" : "down");
    $(".move", item).append(badge, reason);
  }
  return item;
}

function engineRow(hit, rank, { after, reason }) {
  const item = row(hit, rank);
  if (after > 10) $(".move", item).append(element("b", `▼ to ${after}`, "down"), reason);
  return item;
}

function show(ours, { engine, explanation }, searchId) {
  const why = new Map(explanation.hits.map((hit) => [hit.id, hit]));
  const list = (hits, make) => hits.length
    ? hits.map((hit, i) => make(hit, i + 1, why.get(hit._id) ?? {}))
    : [element("li", "No results.", "none")];
  $("#engine").replaceChildren(...list(engine, engineRow));
  $("#ours").replaceChildren(...list(ours, ourRow));
  const turns = explanation.turns.map((turn) => {
    const item = element("li", turn.query);
    item.append(element("small", `${turn.clicked.length} clicked, ${turn.skipped.length} skipped`));
    return item;
  });
  const current = element("li", explanation.query, "current");
  current.append(element("small", explanation.relation ?? "first query"));
  $("#turns").replaceChildren(...turns, current);
  const moved = ours.filter((hit, i) => why.get(hit._id)?.before !== i + 1).length;
  $("#summary").textContent = explanation.model ? `${moved} of ${ours.length} moved` : "no model is active";
  $("#why").href = `${dashboard}/searches/${searchId}`;
  $("#welcome").hidden = true;
  $("#results").hidden = false;
}

async function search(text) {
  const turn = ++latest;
  box.value = text;
  try {
    const query = { multi_match: { query: text, fields: ["title^2", "text"] } };
    const headers = { "Content-Type": "application/json" };
    const reply = await json(`/${index}/_search`, { method: "POST", headers, body: JSON.stringify({ query }) });
    const searchId = reply.ext?.ubi.query_id;
    if (!searchId) throw new Error("there are no words in that query");
    const comparison = await json(`/_ctxrank/demo/comparison/${searchId}`);
    if (turn === latest) show(reply.hits.hits, comparison, searchId);
    $("#problem").hidden = true;
  } catch (error) {
    Object.assign($("#problem"), { textContent: `The search failed: ${error.message}`, hidden: false });
  }
}

function newSession() {
  window.ctxrank.consent(false);
  window.ctxrank.consent(true);
}

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  search(box.value);
});
$("#restart").addEventListener("click", () => {
  newSession();
  $("#results").hidden = true;
  $("#welcome").hidden = false;
  box.value = "";
  box.focus();
});
for (const button of document.querySelectorAll("[data-first]")) {
  button.addEventListener("click", async () => {
    newSession();
    await search(button.dataset.first);
    await search(button.dataset.second);
  });
}
