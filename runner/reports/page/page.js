"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const PAGE_SIZE = 50;
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en-US");
let chosenCell = null; // The types and target picked in the grid.

// Strings become text nodes. Nothing on this page is parsed as HTML.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Appends a page of items to `parent`, and returns the button that brings the next.
function paged(parent, items, render) {
  let shown = 0;
  const button = make("button", { type: "button", className: "more", onclick: showMore });
  function showMore() {
    parent.append(...items.slice(shown, shown + PAGE_SIZE).map((item, n) => render(item, shown + n)));
    shown += PAGE_SIZE;
    button.hidden = shown >= items.length;
    button.textContent = `Show more (${number(items.length - shown)} left)`;
  }
  showMore();
  return button;
}

function pagedList(items, render) {
  const list = make("div", {});
  return [list, paged(list, items, render)];
}

// A <details> whose body is built when it is first opened.
function disclosure(className, summary, open, body) {
  const details = make("details", { className, open }, make("summary", {}, ...summary));
  const fill = () => details.open && details.children.length === 1 && details.append(...body());
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

function counts(byStatus) {
  return Object.entries(report.labels)
    .filter(([status]) => byStatus[status])
    .map(([status, [sign, word]]) =>
      make("span", { className: `count ${status}` }, `${sign} ${number(byStatus[status])} ${word}`));
}

function showHeader() {
  byId("facts").append(report.facts.map((fact) => fact.join(" ")).join(" · "));
  byId("verdict").append(report.verdict);
  byId("verdict").classList.toggle("bad", !report.is_clean);
  byId("totals").append(...counts(report.totals));
  for (const [heading, sentences, className] of [
    ["Results are missing", report.gaps, "notice bad"],
    ["Not executed", report.not_executed, "notice"],
  ]) {
    if (!sentences.length) continue;
    const list = make("ul", {}, ...sentences.map((sentence) => make("li", {}, sentence)));
    byId("notices").append(make("div", { className }, make("strong", {}, heading), list));
  }
}

function showGrid() {
  const heading = (name, note) =>
    make("th", { scope: "col" }, name, make("div", { className: "quiet" }, note));
  const cell = (types, target, byStatus) => {
    const onclick = () => {
      chooseCell({ types, target });
      byId("filter").scrollIntoView({ block: "center" });
    };
    return make("td", {}, byStatus ? make("button", { type: "button", onclick }, ...counts(byStatus)) : "");
  };
  const rows = report.grid.map(([types, cells], row) => {
    const wanted = row === report.grid.length - 1 ? "" : types;
    return make("tr", {}, make("th", { scope: "row" }, types),
      ...cells.map((byStatus, column) => cell(wanted, report.devices[column][0], byStatus)));
  });
  const headings = [["Types", "operands/accumulator/result"], ...report.devices];
  byId("grid").append(
    make("thead", {}, make("tr", {}, ...headings.map((each) => heading(...each)))),
    make("tbody", {}, ...rows));
  byId("legend").append(`${report.legend} Choose a cell to filter the lists below.`);
}

function showReach() {
  const classes = ["verified", "emulated", "compiled", "never"]; // In the order of report.depths.
  const chip = (depth, text) => make("span", { className: `count ${classes[report.depths.indexOf(depth)]}` }, text);
  const byDepth = (rows) => report.depths
    .map((depth) => [depth, rows.filter((row) => row[1] === depth)])
    .filter(([, own]) => own.length);
  const line = (kind, [depth, own]) => make("tr", {},
    make("th", { scope: "row" }, `${kind} ${depth}`),
    make("td", {}, ...own.map(([name, , cases]) => chip(depth, cases ? `${name} (${number(cases)})` : name))));
  const targets = report.reach.map(({ target, pipelines, intrinsics }) => {
    const kinds = [["Pipelines", pipelines], ["Intrinsics", intrinsics]].filter(([, rows]) => rows.length);
    const summary = kinds.flatMap(([kind, rows]) => [make("span", { className: "quiet" }, ` ${kind}: `),
      ...byDepth(rows).map(([depth, own]) => chip(depth, `${own.length} ${depth}`))]);
    return disclosure("group", [make("code", {}, target), ...summary], report.reach.length === 1, () =>
      [make("table", {}, ...kinds.flatMap(([kind, rows]) => byDepth(rows).map((each) => line(kind, each))))]);
  });
  if (targets.length) byId("reach").append(make("h2", {}, "Pipelines and intrinsics"), ...targets);
}

function wrongMap(rows) {
  const shape = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const columns = Math.max(1, ...rows.map((row) => row.length));
  const side = 192 / Math.max(columns, rows.length);
  const picture = shape("svg", {
    viewBox: `0 0 ${columns} ${rows.length}`, preserveAspectRatio: "none", role: "img",
    width: Math.max(24, columns * side) + 2, height: Math.max(24, rows.length * side) + 2,
  });
  rows.forEach((row, y) => [...row].forEach((digit, x) => {
    // One wrong element in a block must still be easy to see.
    if (digit > 0) picture.append(shape("rect", { x, y, width: 1, height: 1, opacity: 0.4 + digit / 15 }));
  }));
  const extent = `${picture.children.length} of ${columns * rows.length} blocks have wrong elements`;
  picture.setAttribute("aria-label", extent);
  const caption = `The result, with [0, 0] at the top left: ${extent}. The stronger the fill, the more.`;
  return make("figure", {}, picture, make("figcaption", { className: "quiet" }, caption));
}

function rerunCommand(command) {
  const text = make("pre", {}, command);
  const button = make("button", { type: "button" }, "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch { // There is no clipboard over plain HTTP, or in a sandboxed frame.
      getSelection().selectAllChildren(text);
      button.textContent = "Selected";
    }
  };
  return make("div", { className: "rerun" }, text, button);
}

function caseView(item, open) {
  const summary = [make("code", {}, item.id), make("span", { className: "quiet" }, item.target)];
  return disclosure("case", summary, open, () => {
    const words = make("div", {},
      ...(item.messages ?? []).map((message) => make("pre", {}, message)),
      ...(item.notes ?? []).map((note) => make("p", { className: "quiet" }, note)),
      ...(item.decisions ?? []).map((text, n) => make("p", { className: "quiet" }, `Dispatch ${n + 1}: ${text}`)),
      item.rerun ? rerunCommand(item.rerun) : "");
    return [make("div", { className: "detail" }, words, item.map ? wrongMap(item.map) : "")];
  });
}

function groupView([name, items], open) {
  const targets = [...new Set(items.map((item) => item.target))].join(", ");
  const summary = [make("b", {}, number(items.length)), `${name} `, make("span", { className: "quiet" }, targets)];
  return disclosure("group", summary, open, () => pagedList(items, (item, n) => caseView(item, n === 0)));
}

function sectionView(section, matches) {
  // A case with two reasons stands in two groups, and counts once.
  const size = (groups) =>
    new Set(groups.flatMap(([, items]) => items.map((item) => `${item.id} ${item.target}`))).size;
  const groups = section.groups
    .map(([name, items]) => [name, items.filter((item) => matches(item, () =>
      [name, item.id, item.target, item.types, item.messages, item.notes, item.decisions].flat()))])
    .filter(([, items]) => items.length);
  section.size ??= size(section.groups);
  return make("section", {}, sectionHeading(section.title, size(groups), section.size),
    ...pagedList(groups, (group, n) => groupView(group, section.is_failure && n === 0)));
}

function sectionHeading(title, shown, total) {
  return make("h2", {}, `${title} (${shown === total ? "" : `${number(shown)} of `}${number(total)})`);
}

const timings = report.timings.map((row, n) => ({ row, target: row[1], types: report.timing_types[n] }));

function timingsView(matches) {
  const shown = timings.filter((item) => matches(item, () => [item.row[0], item.target, item.types]));
  const line = (tag, cells) => make("tr", {}, ...cells.map((text) => make(tag, {}, text)));
  const body = make("tbody", {});
  const table = make("table", { id: "timings" }, make("thead", {}, line("th", report.timing_columns)), body);
  return make("section", {}, sectionHeading("Timings", shown.length, timings.length),
    make("div", { className: "scroll" }, table), paged(body, shown, (item) => line("td", item.row)));
}

function showSections() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const inCell = (item) =>
    !chosenCell || (item.target === chosenCell.target && (!chosenCell.types || item.types === chosenCell.types));
  const matches = (item, texts) =>
    inCell(item) && words.every((word) => (item.text ??= texts().join("\n").toLowerCase()).includes(word));
  byId("sections").replaceChildren(
    ...report.sections.map((section) => sectionView(section, matches)),
    timings.length ? timingsView(matches) : "");
}

function chooseCell(cell) {
  chosenCell = cell;
  byId("cell").hidden = !cell;
  byId("cell").textContent = cell ? `Only ${cell.types || "cases"} on ${cell.target}: clear` : "";
  showSections();
}

showHeader();
showGrid();
showReach();
showSections();
byId("filter").addEventListener("input", showSections);
byId("cell").addEventListener("click", () => chooseCell(null));
