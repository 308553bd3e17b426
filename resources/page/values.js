// Shows what a run wrote: Markdown, sources, files and other values.
"use strict";

// The server's Markdown renderer is the only source of HTML.
const rendered = window.trustedTypes?.createPolicy("markdown", { createHTML: String }) ?? { createHTML: String };
const isFile = (value) => typeof value?.$blob === "string" && typeof value.name === "string";
const filesIn = (value) => (isFile(value) ? [value] : value && typeof value === "object" ? Object.values(value).flatMap(filesIn) : []);

// The type is ours to choose, so that a file can never open as a page.
async function blobUrl(runId, file, type = "application/octet-stream") {
  const reply = await call(`runs/${runId}/files/${encodeURIComponent(file.$blob)}`);
  return URL.createObjectURL(new Blob([await reply.blob()], { type }));
}

function fileButton(runId, file) {
  const size = el("small", file.size > 0 && sizeOf(file.size));
  const download = async () => {
    try {
      const href = await blobUrl(runId, file);
      el("a", { href, download: file.name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
      size.textContent = error.message;
    }
  };
  return Object.assign(button(".chip", download, icon("save"), el("span", file.name), size), { title: `Download ${file.name}` });
}

function fileView(runId, file) {
  if (!/^image\/(png|jpeg|gif|webp)$/.test(file.media_type)) return fileButton(runId, file);
  const image = el("img", { alt: file.name, onload: () => URL.revokeObjectURL(image.src) });
  blobUrl(runId, file, file.media_type).then((url) => (image.src = url), () => image.remove());
  return el("figure", image, fileButton(runId, file));
}

// Those that are not in code, a link or a button.
function plainTexts(element) {
  const [walker, texts] = [document.createTreeWalker(element, NodeFilter.SHOW_TEXT), []];
  while (walker.nextNode()) if (!walker.currentNode.parentElement.closest("code, a, button")) texts.push(walker.currentNode);
  return texts;
}

// Without the punctuation around it.
const BARE_LINK = /(https?:\/\/(?:[^\s<>"“”()[\]，。、（）【】]|\([^\s()]*\))+(?<![.,;:!?'’]))/;

function prose(runId, html, element = el("div.prose")) {
  element.innerHTML = rendered.createHTML(html);
  const linked = (part, index) => (index % 2 ? el("a", { href: part }, part) : part);
  for (const text of plainTexts(element)) text.replaceWith(...text.data.split(BARE_LINK).map(linked));
  for (const link of element.querySelectorAll("a")) {
    if (link.protocol === "file:") link.replaceWith(fileButton(runId, { $blob: link.href.slice(-64), name: link.textContent }));
    else Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
  }
  for (const table of element.querySelectorAll("table")) table.replaceWith(el("div.wide", { tabIndex: 0 }, table.cloneNode(true)));
  return element;
}

function openPassage(source) {
  const head = el("header", source.number && el("span.cite", `${source.number}`), el("h2", source.name));
  const text = el("div.passage", { tabIndex: 0 }, source.html ? prose("", source.html) : source.text);
  const dialog = el("dialog", { "aria-label": source.name }, head, text);
  head.append(iconButton("close", "Close", () => dialog.close()));
  dialog.onclose = () => dialog.remove();
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  document.body.append(dialog);
  dialog.showModal();
}

// Turns [1] and [1, 3] into buttons.
function linkCitations(element, sources) {
  const cite = (source) =>
    el("button.cite", { type: "button", onclick: () => openPassage(source), title: source.name }, `${source.number}`);
  for (const text of plainTexts(element)) {
    const parts = text.data.split(/([[【]\^?\d[\d,;\s–-]{0,60}[\]】])/).map((part, index) => {
      const ranges = index % 2 ? [...part.matchAll(/(\d+)(?:\s*[–-]\s*(\d+))?/g)] : [];
      const cited = sources.filter(({ number }) => number && ranges.some(([, from, to]) => number >= from && number <= (to ?? from)));
      return cited.length ? cited.map(cite) : part;
    });
    text.replaceWith(...parts.flat());
  }
}

function sourceList(sources) {
  const chip = (source) => [source.number ? el("span.cite", `${source.number}`) : icon("file"), el("span", source.name)];
  const chips = sources.map((source) => button(".chip", () => openPassage(source), chip(source)));
  return chips.length > 0 && el("div.chips.sources", { role: "group", "aria-label": "Sources" }, chips);
}

function valueView(runId, value) {
  const view = (each) => valueView(runId, each);
  if (isFile(value)) return fileView(runId, value);
  if (value == null || value === "" || (typeof value === "object" && !Object.keys(value).length)) return el("small", "—");
  if (typeof value !== "object") return el("span.plain", typeof value === "boolean" ? (value ? "Yes" : "No") : String(value));
  if (!Array.isArray(value)) return valueList(runId, value);
  if (value.every(isFile)) return el("div.chips", value.map(view));
  const columns = value.every((row) => row?.constructor === Object) && [...new Set(value.flatMap(Object.keys))];
  if (!columns || columns.length > 12) return el("ul.items", value.map((each) => el("li", view(each))));
  const rows = value.map((row) => el("tr", columns.map((name) => el("td", view(row[name])))));
  const head = el("thead", el("tr", columns.map((name) => el("th", titled(name)))));
  return el("div.wide", { tabIndex: 0 }, el("table", head, el("tbody", rows)));
}

function valueList(runId, values, html = {}) {
  const view = (name) => (Object.hasOwn(html, name) ? prose(runId, html[name]) : valueView(runId, values[name]));
  const rows = Object.keys(values).map((name) => el("div", el("dt", titled(name)), el("dd", view(name))));
  return rows.length > 0 && el("dl", rows);
}

// A chat shows the reply and any files, and a form all that was written.
function resultView(run, isChat) {
  const [first, ...more] = run.reply_fields;
  const isText = !more.length && Object.hasOwn(run.html, first);
  const others = Object.entries(run.output).filter(([name]) => !(isText && name === first));
  const listed = others.filter(([name]) => !isChat || run.reply_fields.includes(name));
  const files = filesIn(others.filter((each) => !listed.includes(each)));
  const element = el(
    "div.result",
    isText && prose(run.id, run.html[first]),
    valueList(run.id, Object.fromEntries(listed), run.html),
    files.length > 0 && valueView(run.id, files),
  );
  linkCitations(element, run.sources);
  const nothing = run.is_withheld ? el("p.note", run.reply) : el("p.note", icon("tick"), "Done.");
  return [element.childElementCount ? element : nothing, sourceList(run.sources)];
}
