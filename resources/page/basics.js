// Making elements, and calling the server. The scripts share one scope, in the order of index.html.
"use strict";

const $ = (id) => document.getElementById(id);
const sleep = (seconds) => new Promise((wake) => setTimeout(wake, seconds * 1000));
const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(3)), (n) => n.toString(36)).join("");
const speak = (text) => ($("spoken").textContent = text);
const hasKeyboard = matchMedia("(hover: hover)").matches;

// el("p.note", {title: "…"}, "text", child). A text is only ever text.
function el(what, ...parts) {
  const [tag, ...classes] = what.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (parts[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(parts.shift())) {
      if (value === undefined) continue;
      if (name.includes("-") || name === "role") element.setAttribute(name, value);
      else if (name.startsWith("on")) element.addEventListener(name.slice(2), value); // Else false would cancel it.
      else element[name] = value;
    }
  }
  return fill(element, ...parts);
}

function fill(element, ...parts) {
  element.replaceChildren(...parts.flat(Infinity).filter(Boolean));
  return element;
}

const ICONS = {
  menu: "M4 7h16M4 12h16M4 17h10",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M8 8h8v8H8z",
  clip: "M16.5 8v7.5a4.5 4.5 0 0 1-9 0V7a3 3 0 0 1 6 0v8.5a1.5 1.5 0 0 1-3 0V8",
  file: "M14 3H7a1 1 0 0 0-1 1v16a1 1 0 0 0 1 1h11a1 1 0 0 0 1-1V8zM14 3v5h5",
  save: "M12 4v11M7 11l5 5 5-5M5 20h14",
  upload: "M12 16V5M7 9l5-5 5 5M5 20h14",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  tick: "M5 13l4 4L19 7",
  thumb: "M8 11v9H4v-9zM8 11l4-7c1.7 0 2.5 1.2 2.2 2.8L13.6 10H18a2 2 0 0 1 2 2.4l-1.2 6A2 2 0 0 1 16.8 20H8",
  inbox: "M4 13l2.5-8h11L20 13v6H4zM4 13h5l1 2.5h4l1-2.5h5",
  clock: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM12 8v4l3 2",
  back: "M14 6l-6 6 6 6",
  next: "M10 6l6 6-6 6",
};

function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add(name);
  path.setAttribute("d", ICONS[name]);
  return fill(svg, path);
}

const button = (kind, onclick, ...parts) => el(`button${kind}`, { type: "button", onclick }, ...parts);
const iconButton = (name, label, onclick, kind = "") =>
  el(`button.icon${kind}`, { type: "button", onclick, title: label, "aria-label": label }, icon(name));
const fault = (text = "") => el("p.fault", { role: "alert" }, text);

function titled(name) {
  const words = name.replace(/[_-]+/g, " ").trim();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

function when(seconds) {
  const time = new Date(seconds * 1000);
  const isToday = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], isToday ? { timeStyle: "short" } : { day: "numeric", month: "short" });
}

const sizeOf = (bytes) => (bytes < 1e6 ? `${Math.max(1, Math.round(bytes / 1e3))} kB` : `${+(bytes / 1e6).toFixed(1)} MB`);

// A tab keeps its own token, so that the owner can try the guests' link beside the inbox.
const access = {
  token: "",
  key: `token ${location.pathname}`,
  load() {
    try {
      this.token = sessionStorage[this.key] ?? localStorage[this.key] ?? "";
    } catch {} // A browser may forbid storage.
  },
  keep(token) {
    this.token = token;
    try {
      sessionStorage[this.key] = localStorage[this.key] = token;
    } catch {}
  },
};

class Refusal extends Error {
  constructor(status, message) {
    super(message.charAt(0).toUpperCase() + message.slice(1));
    this.status = status;
  }
}

// Tries until the server answers, so a request that is sent twice must do no harm.
async function call(path, { body, signal, key } = {}) {
  const headers = new Headers(body ? { "Content-Type": "application/json" } : {});
  if (access.token) headers.set("Authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(access.token))}`);
  if (key) headers.set("Idempotency-Key", key);
  const request = { method: body ? "POST" : "GET", body: body && JSON.stringify(body), headers, signal, cache: "no-store" };
  for (let pause = 0.5; ; pause = Math.min(2 * pause, 4)) {
    const reply = await fetch(path, request).catch(() => null);
    signal?.throwIfAborted();
    // A proxy says that the server is away. The server itself says why, and is soon believed.
    const isTold = reply?.headers.get("Content-Type") === "application/json" && pause === 4;
    const isAway = !reply || ([502, 503, 504].includes(reply.status) && !isTold);
    $("offline").hidden = !isAway;
    if (isAway) await sleep(pause);
    else if (reply.ok) return reply;
    else {
      const said = await reply.clone().json().catch(() => ({}));
      if (said.id) return reply; // A run that has failed.
      const plain = reply.status === 413 ? "that is too large" : `the server refuses it (${reply.status})`;
      throw new Refusal(reply.status, (reply.status !== 413 && said.error?.message) || plain);
    }
  }
}

const ask = async (path, options) => (await call(path, options)).json();

const startRun = (graph, body) =>
  ask(`graphs/${encodeURIComponent(graph.name)}/runs`, { body: { ...body, wait: false }, key: newId() });

// Each value of a stream of server-sent events. A connection that falls silent is given up.
async function* framesOf(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const silence = setTimeout(() => reader.cancel(), 40_000);
    const { value, done } = await reader.read().finally(() => clearTimeout(silence));
    if (done) return;
    const frames = (rest + value).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) if (frame.startsWith("data: ")) yield JSON.parse(frame.slice(6));
  }
}
