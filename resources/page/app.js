// The menu, and which view the address stands for. All that a reload needs is in the address.
"use strict";

let server, graph, shown, leaving;
let inbox = [];
const [earlierList, inboxLink, inboxMark] = [el("div.earlier"), el("a.entry"), el("i.mark", { hidden: true })];
const linkTo = (place) => `#${new URLSearchParams(place)}`;
const placeNow = () => new URLSearchParams(location.hash.slice(1));

function setMenu(isOpen) {
  const wasOpen = document.body.classList.contains("menu-open");
  document.body.classList.toggle("menu-open", isOpen);
  $("stage").inert = isOpen;
  if (isOpen !== wasOpen) (isOpen ? $("side") : $("bar")).querySelector("button").focus();
}

function startAnew(chosen) {
  sentForms.delete(chosen);
  const link = linkTo({ graph: chosen.name });
  if (location.hash === link) navigate();
  else location.hash = link;
}

function drawMenu() {
  const anew = graph.is_chat ? "New conversation" : "New run";
  const options = server.graphs.map((each) => el("option", { selected: each === graph }, titled(each.name)));
  const onchange = (event) => startAnew(server.graphs[event.target.selectedIndex]);
  const name = options.length > 1 ? el("select", { "aria-label": "Graph", onchange }, options) : el("strong", titled(graph.name));
  const head = el("header", name, iconButton("close", "Close the menu", () => setMenu(false)));
  fill($("side"), head, button(".entry", () => startAnew(graph), icon("plus"), anew), server.is_owner && inboxLink, earlierList);
  const menu = fill(iconButton("menu", "Menu", () => setMenu(true)), icon("menu"), inboxMark);
  fill($("bar"), menu, el("strong", titled(graph.name)), iconButton("plus", anew, () => startAnew(graph)));
}

// Only if it has changed, so that a link keeps the focus.
function redraw(element, state, draw) {
  if (element.state !== (element.state = JSON.stringify(state))) draw();
}

async function refreshInbox() {
  if (!server?.is_owner) return;
  inbox = await ask("page/inbox");
  redraw(inboxLink, [inbox, location.hash], () => {
    inboxLink.href = linkTo({ inbox: "" });
    inboxLink.setAttribute("aria-current", placeNow().has("inbox"));
    fill(inboxLink, icon("inbox"), el("span", "Inbox"), inbox.length > 0 && el("b.count", `${inbox.length}`));
    inboxMark.hidden = !inbox.length;
    document.title = `${inbox.length ? `(${inbox.length}) ` : ""}${titled(graph.name)}`;
    shown?.refresh?.();
  });
}

async function refreshEarlier() {
  const listed = graph;
  const runs = await ask(`page/runs?${new URLSearchParams({ graph: graph.name })}`);
  if (listed !== graph) return;
  // A conversation stands at its latest turn, under the words of its first.
  const entries = new Map();
  for (const run of runs.filter((each) => each.thread || !graph.is_chat)) {
    const link = linkTo(graph.is_chat ? { graph: graph.name, thread: run.thread } : { graph: graph.name, run: run.id });
    entries.set(link, { ...(entries.get(link) ?? run), title: run.title });
  }
  const entry = ([href, run]) => {
    const note = ["waiting", "failed"].includes(run.status) ? el("small.pending", titled(run.status)) : el("small", when(run.started));
    return el("a.entry", { href, title: run.title, "aria-current": href === location.hash }, el("span", run.title || "Run"), note);
  };
  redraw(earlierList, [[...entries], location.hash], () => fill(earlierList, entries.size > 0 && el("h2", "Earlier"), [...entries].map(entry)));
}

const refreshMenu = () => Promise.allSettled([refreshInbox(), refreshEarlier()]);

function signInView() {
  const input = el("input", { type: "password", required: true, autocomplete: "current-password", "aria-label": "Token", placeholder: "Token" });
  const onsubmit = (event) => (event.preventDefault(), access.keep(input.value.trim()), navigate());
  const head = el("header.introduction", el("h1", "This page is private"), el("p", "Open the link that you were sent, or enter a token."));
  const problem = access.token && fault("That link or token is not valid, or not any more.");
  return { element: sheet(head, el("form.why", { onsubmit }, input, el("button.primary", "Open")), problem), focus: input };
}

async function viewAt(place, signal) {
  server ??= await ask("page/graphs", { signal });
  const chosen = server.graphs.find((each) => each.name === place.get("graph")) ?? graph ?? server.graphs[0];
  if (chosen !== graph) {
    graph = chosen;
    document.title = titled(graph.name);
    drawMenu();
  }
  refreshMenu();
  if (place.has("inbox") && server.is_owner) return place.get("inbox") ? approvalView(place.get("inbox"), signal) : inboxView();
  if (graph.is_chat) return chatView(graph, place.get("thread"), signal);
  return place.get("run") ? resultPage(graph, place.get("run"), signal) : formView(graph);
}

async function navigate() {
  // A browser sends nothing after the # to any server, and the token is taken out of its history at once.
  const token = location.hash.match(/[#&]token=([^&]*)/)?.[1];
  const place = placeNow();
  if (token) {
    access.keep(new URLSearchParams(`t=${token.replaceAll("+", "%2B")}`).get("t"));
    place.delete("token");
    history.replaceState(null, "", linkTo(place));
    server = graph = undefined;
  }
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const view = await viewAt(place, signal).catch((error) => {
    if (error.status === 401) server = graph = undefined;
    return error.status === 401 ? signInView() : { element: sheet(fault(error.message), button(".plain", navigate, "Try again")) };
  });
  if (signal.aborted) return;
  $("side").hidden = $("bar").hidden = !server;
  setMenu(false);
  fill($("view"), (shown = view).element);
  ((hasKeyboard && view.focus) || $("view")).focus({ preventScroll: true });
}

access.load();
$("view").tabIndex = -1;
$("shade").onclick = () => setMenu(false);
$("side").addEventListener("keydown", (event) => event.key === "Escape" && setMenu(false));
$("side").addEventListener("click", (event) => event.target.closest("a") && setMenu(false));
matchMedia("(min-width: 761px)").onchange = () => setMenu(false);
// A file that is dropped beside its place would replace the page.
window.ondragover = window.ondrop = (event) => void (event.dataTransfer.types.includes("Files") && event.preventDefault());
window.onhashchange = navigate;
navigate();
(async () => {
  for (;;) await sleep(document.hidden ? 30 : 4).then(refreshInbox).catch(() => {});
})();
