// Controls made from JSON Schemas. Each is {element, value}, where `value()` is undefined if nothing is entered.
"use strict";

function dataUrl(file) {
  return new Promise((give, fail) => {
    const reader = new FileReader();
    const head = `data:${file.type.split(";")[0]};name=${encodeURIComponent(file.name.toWellFormed?.() ?? file.name)};base64,`;
    reader.onload = () => give(head + (reader.result.split("base64,")[1] ?? ""));
    reader.onerror = () => fail(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

// With each file as a data: URL.
async function packed(body) {
  const files = [];
  JSON.stringify(body, (_, value) => (value instanceof File && files.push(value), value));
  const [size, most] = [files.reduce((sum, file) => sum + file.size, 0), server.max_upload * 0.75];
  if (size > most) throw new Error(`Files may have ${sizeOf(most)} together, and these have ${sizeOf(size)}.`);
  const urls = new Map(await Promise.all(files.map(async (file) => [file, await dataUrl(file)])));
  return JSON.parse(JSON.stringify(body, (_, value) => urls.get(value) ?? value));
}

function takeDrops(element, take) {
  element.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    element.classList.add("dropping");
  };
  element.ondragleave = () => element.classList.remove("dropping");
  element.ondrop = (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    element.classList.remove("dropping");
    take([...event.dataTransfer.files]);
  };
}

function fileChoice(isMany, changed = () => {}) {
  const choice = {
    files: [],
    chips: el("div.chips"),
    input: el("input.unseen", { type: "file", multiple: isMany }),
    add: (files) => choice.set(isMany ? [...choice.files, ...files] : [...files, ...choice.files].slice(0, 1)),
    set(files) {
      choice.files = files;
      const without = (file) => () => choice.set(files.filter((each) => each !== file));
      const chip = (file) => [icon("file"), el("span", file.name), iconButton("close", `Remove ${file.name}`, without(file))];
      fill(choice.chips, files.map((file) => el("span.chip", chip(file))));
      changed();
    },
  };
  choice.input.onchange = () => {
    choice.add([...choice.input.files]);
    choice.input.value = "";
  };
  return choice;
}

function fileControl(schema, isMany, isRequired) {
  const check = () => choice.input.setCustomValidity(isRequired && !choice.files.length ? "Choose a file." : "");
  const choice = fileChoice(isMany, check);
  const usual = schema["x-usual"] && el("small", `Without one, ${schema["x-usual"]} is used`);
  const zone = el("label.drop", choice.input, icon("upload"), el("span", isMany ? "Choose files" : "Choose a file"), usual);
  takeDrops(zone, choice.add);
  check();
  const value = () => (isMany && choice.files.length ? choice.files : choice.files[0]);
  return { element: el("div", zone, choice.chips), input: choice.input, value };
}

function textArea(properties) {
  const area = el("textarea", { rows: 1, ...properties });
  area.fit = () => {
    if (CSS.supports("field-sizing", "content")) return;
    area.style.height = "auto";
    area.style.height = `${area.scrollHeight + 2}px`;
  };
  area.addEventListener("input", area.fit);
  requestAnimationFrame(area.fit);
  return area;
}

// `read` turns the text into a value, or throws what is wrong with it.
function typedControl(input, isRequired, read) {
  const value = () => (input.value.trim() ? read(input.value) : undefined);
  input.required = isRequired;
  input.addEventListener("input", () => {
    try {
      value();
      input.setCustomValidity("");
    } catch (error) {
      input.setCustomValidity(error.message);
    }
  });
  return { element: input, input, value };
}

// A browser's own number field drops a comma without a word, and makes 125 of 12,5.
function numberFrom(text, schema, isWhole) {
  const typed = text.replace(/\s/g, "").replace("−", "-");
  const number = Number(typed.replace(",", "."));
  if (typed === String(schema.default)) return schema.default;
  const isGrouped = /^-?[1-9]\d{0,2}[.,]\d{3}$/.test(typed) && (isWhole || /,|00$/.test(typed));
  if (isGrouped || !/^[+-]?\d*[.,]?\d+$/.test(typed)) {
    throw new Error(`Write it without marks between thousands, as in ${isWhole ? "1234" : "1234.5"}.`);
  }
  if (isWhole && !Number.isSafeInteger(number)) throw new Error("Write a whole number, of at most 15 digits.");
  if (number < schema.minimum) throw new Error(`The least is ${schema.minimum}.`);
  if (number > schema.maximum) throw new Error(`The most is ${schema.maximum}.`);
  return number;
}

function listControl(schema, isRequired) {
  const [rows, items] = [el("div.rows"), new Set()];
  const add = (value) => {
    const item = control(value === undefined ? schema.items : { ...schema.items, default: value }, true);
    const row = el("div.row", item.element, iconButton("close", "Remove", () => (items.delete(item), row.remove())));
    item.input?.setAttribute("aria-label", "Item");
    items.add(item);
    rows.append(row);
    return row;
  };
  const more = button(".quiet", () => add().querySelector("input, textarea, select")?.focus(), icon("plus"), "Add");
  (schema.default ?? (isRequired ? [undefined] : [])).forEach(add);
  const value = () => (items.size || isRequired || schema.default ? [...items].map((item) => item.value()) : undefined);
  return { element: el("div", rows, more), value };
}

function control(schema, isRequired) {
  const options = (schema.anyOf ?? schema.oneOf)?.filter((each) => each.type !== "null");
  if (options?.length === 1) return control({ default: schema.default, ...options[0] }, isRequired);
  const kinds = [schema.type ?? []].flat().filter((kind) => kind !== "null");
  const [kind, first] = [kinds.includes("string") ? "string" : kinds[0], schema.default];
  if (schema["x-file"] || schema.items?.["x-file"]) return fileControl(schema, !schema["x-file"], isRequired);
  if (schema.enum) {
    const choices = schema.enum.map((each, value) => el("option", { value, selected: each === first }, String(each)));
    const blank = !schema.enum.includes(first) && el("option", { value: "" }, "Choose…");
    return typedControl(el("select", blank, choices), isRequired, (index) => schema.enum[index]);
  }
  if (kind === "boolean") {
    const input = el("input", { type: "checkbox", checked: Boolean(first) });
    return { element: input, input, value: () => input.checked };
  }
  if (kind === "number" || kind === "integer") {
    const input = el("input", { value: first ?? "", inputMode: schema.minimum >= 0 ? "decimal" : "text" });
    return typedControl(input, isRequired, (text) => numberFrom(text, schema, kind === "integer"));
  }
  if (kind === "array" && schema.items?.constructor === Object) return listControl(schema, isRequired);
  if (kind === "object" && schema.properties && (isRequired || first)) {
    const withFirst = ([name, each]) => [name, first?.[name] === undefined ? each : { ...each, default: first[name] }];
    const inner = Object.fromEntries(Object.entries(schema.properties).map(withFirst));
    return fieldsOf(inner, (name) => schema.required?.includes(name) ?? false, ".nested");
  }
  if (kind === "string" || !(kind || options || schema.$ref || (first != null && typeof first !== "string"))) {
    const type = { date: "date", "date-time": "datetime-local", email: "email", uri: "url" }[schema.format];
    if (type === "datetime-local") {
      const time = new Date(first ?? NaN);
      const value = +time ? new Date(time - time.getTimezoneOffset() * 6e4).toISOString().slice(0, 16) : "";
      return typedControl(el("input", { type, value }), isRequired, (text) => new Date(text).toISOString());
    }
    const input = type ? el("input", { type, value: first ?? "" }) : textArea({ value: first ?? "" });
    const typed = typedControl(input, isRequired, (text) => text);
    return first && !type ? { ...typed, value: () => input.value } : typed;
  }
  const input = textArea({ className: "code", placeholder: "JSON", value: first == null ? "" : JSON.stringify(first, null, 2) });
  return typedControl(input, isRequired, JSON.parse);
}

function fieldsOf(schemas, isRequired = (name) => !("default" in schemas[name]), kind = "") {
  const controls = Object.entries(schemas).map(([name, schema]) => [name, control(schema, isRequired(name)), schema]);
  const rows = controls.map(([name, { element, input }, schema]) => {
    const [id, isTick] = [newId(), input?.type === "checkbox"];
    const isOptional = !isRequired(name) && !isTick && !schema.default && ![0, false].includes(schema.default);
    const label = el("label", { htmlFor: id, id: `${id}l` }, schema.title ?? titled(name), isOptional && el("small", "optional"));
    const hint = schema.description && el("small", { id: `${id}h` }, schema.description);
    if (input) Object.assign(input, { id, name }).setAttribute("aria-describedby", `${id}h`);
    const group = input ? {} : { role: "group", "aria-labelledby": label.id };
    return isTick ? el("div.field.ticked", element, label, hint) : el("div.field", group, label, hint, element);
  });
  const value = () => Object.fromEntries(controls.map(([name, each]) => [name, each.value()]));
  return { element: el(`div.fields${kind}`, rows), value };
}

// For a value that a person may change, which has no schema of its own.
function schemaLike(value) {
  if (typeof value !== "object") return { type: typeof value, default: value };
  const isPlain = (each) => typeof each === typeof value[0] && typeof each !== "object";
  if (Array.isArray(value) && value.length && value.every(isPlain)) {
    return { type: "array", items: { type: typeof value[0] }, default: value };
  }
  return { type: "json", default: value };
}
