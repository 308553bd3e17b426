// A conversation with a graph that takes `message`.
"use strict";

async function chatView(graph, thread, signal) {
  const earlier = thread ? await ask(`page/runs?${new URLSearchParams({ graph: graph.name, thread })}`, { signal }) : [];
  const [turns, views, problem] = [el("div.turns"), [], fault()];
  const working = () => views.findLast((view) => view.run.status === "running");

  // Required inputs beside the message. Attachments fill those that take files.
  const last = earlier[0]?.input ?? {};
  const asked = Object.entries(graph.fields).filter(([, schema]) => !(schema["x-file"] || schema.items?.["x-file"]));
  const withLast = asked.map(([name, schema]) => [name, { ...schema, default: last[name] }]);
  const details = fieldsOf(Object.fromEntries(withLast), () => true);
  const folded = asked.length > 0 && el("details", { open: !earlier.length }, el("summary", "Details"), details.element);

  const area = textArea({ placeholder: "Write a message", "aria-label": "Message", oninput: () => update() });
  const choice = fileChoice(true, () => update());
  choice.input.tabIndex = -1;
  choice.input.setAttribute("aria-hidden", "true");
  const [send, stop] = [iconButton("send", "Send", submit, ".primary"), iconButton("stop", "Stop", () => working()?.stop(), ".primary")];
  const attach = iconButton("clip", "Attach files", () => choice.input.click());
  const box = el("div.box", choice.chips, el("div.line", attach, choice.input, area, send, stop));
  const composer = el("form.composer", { onsubmit: (event) => (event.preventDefault(), submit()) }, problem, folded, box);
  composer.addEventListener("invalid", () => (folded.open = true), true);
  const scroller = el("div.scroller", el("div.column", introduction(graph), turns));
  const element = el("div.chat", scroller, composer);

  function update() {
    const hadFocus = [send, stop].includes(document.activeElement);
    [send.hidden, stop.hidden] = [Boolean(working()), !working()];
    send.disabled = !area.value.trim() && !choice.files.length;
    element.classList.toggle("empty", !views.length);
    if (hadFocus && hasKeyboard) area.focus();
  }

  function addTurn(message, names, again) {
    const changed = (view) => (update(), view.isLive && announce(view));
    const view = new RunView({ signal, isChat: true, changed, again });
    const attached = names.length > 0 && el("div.chips", names.map((name) => el("span.chip", icon("file"), el("span", name))));
    view.turn = el("article", el("div.said", attached, message && el("p", message)), view.element);
    turns.append(view.turn);
    views.push(view);
    return view;
  }

  async function say(message, files) {
    if (working() || !composer.reportValidity()) return;
    const view = addTurn(message, files.map((file) => file.name), () => say(message, files));
    const input = { ...details.value(), message };
    [problem.textContent, view.isLive, isAtEnd] = ["", true, true];
    if (folded) folded.open = false;
    if (!thread) history.replaceState(null, "", linkTo({ graph: graph.name, thread: (thread = newId()) }));
    view.started = packed({ input, thread, attachments: files }).then(async (body) => (await startRun(graph, body)).id);
    update();
    try {
      view.follow(await view.started);
      refreshMenu();
    } catch (error) {
      // Nothing that was typed is lost.
      views.pop().turn.remove();
      problem.textContent = error.message;
      area.value = [message, area.value].filter(Boolean).join("\n");
      area.fit();
      choice.add(files);
    }
  }

  function submit() {
    if (send.disabled || working() || !composer.reportValidity()) return;
    const [message, files] = [area.value.trim(), choice.files];
    area.value = "";
    area.fit();
    choice.set([]);
    say(message, files);
  }

  area.onkeydown = (event) => {
    if (event.key === "Escape") working()?.stop();
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229 || !hasKeyboard) return;
    event.preventDefault();
    submit();
  };
  area.onpaste = ({ clipboardData }) => clipboardData.types.includes("text/plain") || choice.add([...clipboardData.files]);
  takeDrops(element, choice.add);

  // It follows new text, until the reader scrolls up.
  let [isAtEnd, top] = [true, 0];
  scroller.onscroll = () => {
    const left = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
    [isAtEnd, top] = [left < 30 || (isAtEnd && scroller.scrollTop >= top), scroller.scrollTop];
  };
  const sizes = new ResizeObserver(() => isAtEnd && scroller.scrollTo(0, scroller.scrollHeight));
  [turns, scroller].forEach((each) => sizes.observe(each));

  for (const run of earlier.reverse()) {
    const view = addTurn(run.message, run.attached, run.attached.length ? undefined : () => say(run.message, []));
    view.show(run);
    view.isLive = true;
    if (!isOver(run)) view.follow(run.id);
  }
  update();
  return { element, focus: area };
}
