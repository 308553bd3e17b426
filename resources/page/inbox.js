// The owner's inbox: runs that wait for an answer, each beside its documents.
"use strict";

function inboxView() {
  const list = el("div.waiters");
  const row = (run) => {
    const words = el("div", el("p", run.title || titled(run.graph)), el("small", `${titled(run.graph)} · ${when(run.started)}`));
    return el("a.card", { href: linkTo({ inbox: run.id }) }, words, icon("next"));
  };
  const refresh = () => fill(list, inbox.length ? inbox.map(row) : el("p.note", icon("tick"), "Nothing waits for your answer."));
  refresh();
  return { element: sheet(el("header.introduction", el("h1", "Inbox")), list), refresh };
}

function documentView(runId, file, signal) {
  const [paper, pager] = [el("div.paper", { tabIndex: 0, "aria-label": file.name, role: "group" }), el("div.pager")];
  const show = async (page) => {
    try {
      const shown = await ask(`page/runs/${runId}/files/${file.$blob}?page=${page}`, { signal });
      const onclick = () => paper.classList.toggle("zoomed");
      const image = shown.picture && el("img", { src: `data:image/png;base64,${shown.picture}`, alt: file.name, onclick });
      fill(paper, image || el("p.passage", shown.text));
      const turn = (name, label, to) => Object.assign(iconButton(name, label, () => show(to)), { disabled: to < 0 || to >= shown.pages });
      const [back, next] = [turn("back", "Previous page", page - 1), turn("next", "Next page", page + 1)];
      const hadFocus = pager.contains(document.activeElement);
      fill(pager, shown.pages > 1 && [back, el("small", `${page + 1} of ${shown.pages}`), next]);
      if (hadFocus) (next.disabled ? back : next).focus();
    } catch (error) {
      fill(paper, el("p.note", error.message));
    }
  };
  show(0);
  return el("section.document", el("header", fileButton(runId, file), pager), paper);
}

async function approvalView(id, signal) {
  const element = el("div.scroller");
  const back = el("a.quiet", { href: linkTo({ inbox: "" }) }, icon("back"), "Inbox");
  const changed = ({ run }) => {
    const [question] = run.questions ?? [];
    const next = inbox.find((each) => each.id !== id);
    const others = Object.entries(question?.fields ?? {}).filter(([name, value]) => !isFile(value) && !(name in question.editable));
    const files = new Map(run.questions?.flatMap((each) => each.files).map((file) => [file.$blob, file]));
    const onward = !question && next && el("a.primary", { href: linkTo({ inbox: next.id }) }, "Next question");
    const head = run.graph && el("header.introduction", el("h1", titled(run.graph)), el("p", [run.title, when(run.started)].filter(Boolean).join(" · ")));
    const side = el("div.decision", head, view.element, valueList(id, Object.fromEntries(others)), el("div.buttons", onward));
    const documents = [...files.values()].slice(0, 10).map((file) => documentView(id, file, signal));
    fill(element, el(documents.length ? "div.review" : "div.column", back, side, documents.length > 0 && el("div.documents", documents)));
    if (document.activeElement === document.body) (onward || $("view")).focus();
    announce(view);
  };
  const view = new RunView({ signal, changed, isOwn: false }); // A rating here would replace the guest's.
  view.follow(id);
  return { element };
}
