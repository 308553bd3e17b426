// One run as it goes on: its streamed text, questions, result and rating.
"use strict";

const isOver = (run) => !["running", "waiting"].includes(run.status);

function questionView(runId, question, answered) {
  const editable = Object.entries(question.editable).filter(([, value]) => !filesIn(value).length);
  const edits = fieldsOf(Object.fromEntries(editable.map(([name, value]) => [name, schemaLike(value)])), (name) => {
    return ![null, ""].includes(question.editable[name]);
  });
  const isFree = !question.choices.length;
  const said = (isFree || question.purpose === "approval") &&
    textArea({ "aria-label": isFree ? "Your answer" : "Reason", placeholder: isFree ? "Your answer" : "A reason, if you reject it" });
  const problem = fault();
  const answer = (choice) => async () => {
    if (!form.reportValidity()) return;
    const isChanged = ([name, value]) => value !== undefined && JSON.stringify(value) !== JSON.stringify(question.editable[name]);
    const edit = Object.fromEntries(Object.entries(edits.value()).filter(isChanged));
    const body = { span: question.span, answer: choice ?? said.value, edit, reason: (!isFree && said.value) || "", wait: false };
    all.disabled = true;
    try {
      await call(`runs/${runId}/answers`, { body });
      answered();
    } catch (error) {
      problem.textContent = error.message;
      all.disabled = false;
    }
  };
  // No choice is made by Enter in a field, and doing something twice is never the suggested one.
  const isSuggested = (index) => !index && ["barrier", "approval"].includes(question.purpose);
  const choices = question.choices.map((each, index) => button(isSuggested(index) ? ".primary" : ".plain", answer(each), titled(each)));
  const buttons = el("div.buttons", isFree ? button(".primary", answer(), "Answer") : choices);
  // A tool's arguments follow the first line, and have fields of their own.
  const hasAll = question.purpose === "approval" && editable.length === Object.keys(question.editable).length;
  const all = el("fieldset", el("p.asked", hasAll ? question.prompt.split("\n")[0] : question.prompt), edits.element, said, problem, buttons);
  const form = el("form.card.question", { onsubmit: (event) => event.preventDefault() }, all);
  return form;
}

function copyButton(text) {
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    fill(element, icon("tick"));
    setTimeout(() => fill(element, icon("copy")), 1500);
  };
  const element = iconButton("copy", "Copy", copy);
  return navigator.clipboard && element; // There is none on a network without TLS.
}

function ratingView(run) {
  const below = el("div");
  const save = async (rating, comment, then) => {
    try {
      Object.assign(run, await ask(`runs/${run.id}/rating`, { body: { rating, comment } }));
      mark();
      then();
    } catch (error) {
      below.querySelector(".fault")?.remove();
      below.append(fault(error.message));
    }
  };
  const showComment = () => fill(below, run.comment && el("p.comment", `Your comment: ${run.comment}`));
  const askWhy = () => {
    if (!run.rating) return showComment();
    const placeholder = run.rating === "up" ? "What was good?" : "What was wrong?";
    const input = el("input", { placeholder, "aria-label": "Comment", maxLength: 4000, value: run.comment });
    const close = () => (showComment(), thumbs[run.rating].focus());
    const onsubmit = (event) => (event.preventDefault(), save(run.rating, input.value, close));
    const onkeydown = (event) => event.key === "Escape" && close();
    fill(below, el("form.why", { onsubmit, onkeydown }, input, el("button.plain", "Send"), iconButton("close", "No comment", close)));
    if (hasKeyboard) input.focus();
    below.scrollIntoView({ block: "nearest" });
  };
  const thumb = (rating, label) =>
    iconButton("thumb", label, () => save(run.rating === rating ? null : rating, "", askWhy), `.${rating}`);
  const thumbs = { up: thumb("up", "Good answer"), down: thumb("down", "Bad answer") };
  const mark = () => Object.entries(thumbs).forEach(([name, each]) => each.setAttribute("aria-pressed", run.rating === name));
  mark();
  showComment();
  return [el("div.actions", run.reply && copyButton(run.reply), thumbs.up, thumbs.down), below];
}

class RunView {
  // `changed` is called when its status changes, and `again` starts it anew.
  constructor({ signal, isChat = false, isOwn = true, changed = () => {}, again }) {
    Object.assign(this, { signal, isChat, isOwn, changed, again, element: el("div.run"), text: el("div.prose") });
    this.show({ status: "running" });
  }

  show(run) {
    const before = this.run;
    this.run = run;
    if (before?.status === run.status && before.ended === run.ended) return;
    this.element.setAttribute("aria-busy", run.status === "running");
    fill(this.element, this.parts(run));
    if (before) this.changed(this);
  }

  parts(run) {
    const stop = (label) => button(".quiet", () => this.stop(), label);
    if (run.status === "done") return [resultView(run, this.isChat), this.isOwn && ratingView(run)];
    if (run.status === "running") {
      this.bar = el("progress", { "aria-label": "Progress" });
      this.step = el("span", "Working…");
      const dots = el("div.dots", { role: "img", "aria-label": "Working" }, el("i"), el("i"), el("i"));
      return this.isChat ? [this.text, dots] : [el("div.card.working", this.step, stop("Stop"), this.bar), this.text];
    }
    if (run.questions?.length) {
      const documents = (question) => question.files.length > 0 && el("div.chips", question.files.map((file) => fileButton(run.id, file)));
      return run.questions.map((each) => [documents(each), questionView(run.id, each, () => this.follow(run.id))]);
    }
    if (run.status === "waiting") {
      const why = el("small", "You can close this page. The result will be here when you come back.");
      return el("div.card.waiting", icon("clock"), el("div", el("p", "Waiting for the owner’s answer"), why), stop("Withdraw"));
    }
    const again = this.again && button(".quiet", this.again, "Try again");
    if (run.status === "stopped") return [this.text, el("p.note", "Stopped.", again)];
    const why = run.error?.startsWith("the run failed;") ? "That did not work. The owner can see why." : run.error;
    return el("div.card.failed", fault(why), again);
  }

  async stop() {
    const id = await Promise.resolve(this.started).catch(() => null); // It may never have begun.
    if (!id) return;
    await call(`runs/${id}/stop`, { body: {} }).then(() => this.run.status === "running" || this.follow(id), (error) => {
      this.element.append(fault(error.message));
    });
  }

  progress(frame, id) {
    this.show({ id, status: "running" });
    this.html = (this.html ?? "").slice(0, frame.keep) + frame.html;
    prose(id, this.html, this.text);
    if (frame.steps < 2) return;
    this.bar.value = (frame.done + 0.3) / frame.steps;
    this.step.textContent = `Step ${Math.min(frame.done + 1, frame.steps)} of ${frame.steps}`;
  }

  // Until it is over, through lost connections and restarts of the server.
  async follow(id) {
    this.started = id;
    this.following?.abort();
    const signal = AbortSignal.any([this.signal, (this.following = new AbortController()).signal]);
    while (!signal.aborted) {
      try {
        const known = this.run.status === "waiting" ? `?ended=${this.run.ended}` : "";
        const reply = await call(`page/runs/${encodeURIComponent(id)}${known}`, { signal });
        for await (const frame of reply.status === 204 ? [] : framesOf(reply)) {
          if (frame.run) this.show(frame.run);
          else this.progress(frame, id);
        }
      } catch (error) {
        if ([401, 404].includes(error.status)) this.show({ status: "failed", error: "This run is not here any more." });
      }
      if (isOver(this.run)) return;
      await sleep(this.run.status === "running" ? 1 : document.hidden ? 15 : 3);
    }
  }
}

function announce({ run, element }) {
  if (run.status !== "running") speak(element.querySelector(".result, .card, .note")?.textContent.slice(0, 2000));
  refreshMenu();
}
