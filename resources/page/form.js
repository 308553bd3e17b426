// A form made from a graph's inputs, and the run that it started.
"use strict";

const introduction = (graph) => el("header.introduction", el("h1", titled(graph.name)), graph.description && el("p", graph.description));
const sheet = (...parts) => el("div.scroller", el("div.column", parts));

// What was last sent stays filled in, files too, until "New" is chosen.
const sentForms = new Map();

function formView(graph) {
  if (sentForms.has(graph)) return { element: sheet(introduction(graph), sentForms.get(graph)) };
  const [fields, problem, start] = [fieldsOf(graph.fields), fault(), el("button.primary", "Start")];
  const onsubmit = async (event) => {
    event.preventDefault();
    if (start.disabled) return;
    [start.disabled, start.textContent, problem.textContent] = [true, "Sending…", ""];
    try {
      const run = await startRun(graph, await packed({ input: fields.value() }));
      sentForms.set(graph, form);
      location.hash = linkTo({ graph: graph.name, run: run.id });
    } catch (error) {
      problem.textContent = error.message;
    }
    [start.disabled, start.textContent] = [false, "Start"];
  };
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit();
  const form = el("form.inputs", { onsubmit, onkeydown }, fields.element, problem, el("div.buttons", start));
  return { element: sheet(introduction(graph), form), focus: form.querySelector("input, textarea, select") };
}

function resultPage(graph, id, signal) {
  const [about, given, more] = [el("p"), el("div"), el("div.buttons")];
  const again = () => (location.hash = linkTo({ graph: graph.name }));
  const changed = ({ run }) => {
    if (run.input) {
      about.textContent = [run.title, when(run.started)].filter(Boolean).join(" · ");
      fill(given, Object.keys(run.input).length > 1 && el("details", el("summary", "What was sent"), valueList(id, run.input)));
    }
    fill(more, run.status !== "running" && button(".plain", () => startAnew(graph), icon("plus"), "Start another"));
    announce(view);
  };
  const view = new RunView({ signal, changed, again });
  view.follow(id);
  return { element: sheet(el("header.introduction", el("h1", titled(graph.name)), about), view.element, given, more) };
}
