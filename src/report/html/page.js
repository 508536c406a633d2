"use strict";
// Draws the data that the page carries. Text only ever becomes text nodes, so none of it can turn into markup.

const lines = (name) => document.getElementById(`data-${name}`).textContent.split("\n").slice(0, -1);
const load = (name) => lines(name).map((line) => JSON.parse(line));
const grid = load("grid").map((row, at) => ({ ...row, at })).sort((a, b) => a.urgency - b.urgency);
const rankings = load("rankings");
let detailLines;
const detailOf = (row) => JSON.parse((detailLines ??= lines("details"))[row.at]);

// Control characters are spelled out, as are those that would reorder the text around them.
const visible = (text) =>
  String(text).replace(/\r\n/g, "\n").replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

function fill(node, children) {
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child instanceof Node ? child : visible(child));
  }
  return node;
}

/** `el("p.note", "words", node)` */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, children);
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, children);
}

const UNKNOWN = "–";
const TONES = { worse: "bad", better: "good" };
const known = (value, word) => (value == null ? UNKNOWN : word(value));
const wholes = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const number = (value) => known(value, wholes.format);
const percent = (share) => known(share, () => `${Math.round(share * 100)}%`);
const seconds = (value) => known(value, () => `${value.toFixed(1)}s`);
const tally = ({ passed, runs }) => (runs ? `${passed}/${runs}` : UNKNOWN);
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const prose = (text) => text.split("`").map((part, at) => (at % 2 ? el("code", part) : part));
const tag = (tone, word) => el(`span.tag.${tone}`, word);
const headRow = (names) => el("tr", names.map((name) => el("th", name)));
const section = (title, aside, ...body) => el("section", el("h2", title, aside && [" ", el("small", aside)]), body);

/** A fold whose contents are drawn when it is first opened. */
function fold(summary, draw, open) {
  const node = el("details", el("summary", summary));
  const drawOnce = () => node.children.length === 1 && fill(node, [draw()]);
  node.addEventListener("toggle", drawOnce);
  if (open) drawOnce().open = true;
  return node;
}

/** Calls `add` for the first items, and gives a button that adds more. */
function paged(items, first, add) {
  let shown = 0;
  const button = el("button.more");
  const more = (step) => {
    items.slice(shown, (shown += step)).forEach(add);
    button.textContent = `Show more (${number(items.length - shown)} left)`;
    button.hidden = shown >= items.length;
  };
  button.onclick = () => more(first * 4);
  more(first);
  return button;
}

function list(items, first, draw) {
  const node = el("div");
  return [node, paged(items, first, (item) => fill(node, [draw(item)]))];
}

function colour(pre) {
  const tones = [[/^(\+\+\+ |--- |@@)/, ".muted"], [/^\+/, ".good"], [/^-/, ".bad"], [/^/, ""]];
  const drawn = pre.textContent.trimEnd().split("\n").map((line) => el(`span${tones.find(([start]) => start.test(line))[1]}`, line));
  pre.replaceChildren();
  return fill(pre, drawn);
}

// ---- Arms

function plot({ arms, winner }) {
  const points = arms.filter((arm) => arm.pass_rate != null && arm.tokens != null);
  if (points.length < 2) return null;
  const most = Math.max(1, ...points.map((arm) => arm.tokens));
  const unit = 10 ** Math.floor(Math.log10(most / 3));
  const step = [1, 2, 5, 10].find((size) => size * unit * 4 >= most) * unit;
  const steps = Math.ceil((most * 1.05) / step);
  const x = (tokens) => 40 + (tokens / (steps * step)) * 340;
  const y = (rate) => 140 - rate * 120;
  const short = new Intl.NumberFormat("en", { notation: "compact" });
  const labelled = [];
  const point = (arm) => {
    const [cx, cy] = [x(arm.tokens), y(arm.pass_rate)];
    const name = arm.arm.length > 20 ? `${arm.arm.slice(0, 19)}…` : arm.arm;
    const width = name.length * 6.5;
    const left = cx + width > 380 ? cx - 9 - width : cx + 9;
    let top = cy + 4;
    while (labelled.some((it) => Math.abs(it.top - top) < 13 && it.left - 14 < left + width && left < it.left + it.width + 14)) top += 14;
    labelled.push({ left, top, width });
    return shape("g", { class: arm.arm === winner ? "point first" : "point" },
      shape("title", {}, `${arm.arm}: ${percent(arm.pass_rate)}, ${number(arm.tokens)} tokens`),
      arm.interval && shape("line", { x1: cx, x2: cx, y1: y(arm.interval[0]), y2: y(arm.interval[1]) }),
      shape("circle", { cx, cy, r: 4.5 }),
      shape("text", left < cx ? { x: cx - 9, y: top, "text-anchor": "end" } : { x: left, y: top }, name));
  };
  return shape("svg", { viewBox: "0 0 390 178", role: "img", "aria-label": "Pass rate against tokens, for each arm" },
    [0, 0.5, 1].map((rate) => [
      shape("line", { x1: 40, x2: 380, y1: y(rate), y2: y(rate) }),
      shape("text", { x: 34, y: y(rate) + 4, "text-anchor": "end" }, percent(rate))]),
    Array.from({ length: steps + 1 }, (_, at) => shape("text", { x: x(at * step), y: 157, "text-anchor": "middle" }, short.format(at * step))),
    shape("text", { x: 210, y: 175, "text-anchor": "middle" }, "pass rate against tokens a session"),
    points.map(point));
}

function ranking(league) {
  const columns = [
    ["pass rate", "pass_rate", percent],
    ["95% interval", "interval", (range) => known(range, () => range.map(percent).join("–"))],
    ["score", "score", number],
    ["tokens", "tokens", number],
    ["cost", "cost_usd", (cost) => known(cost, () => `$${cost.toFixed(3)}`)],
    ["time", "seconds", seconds],
  ].filter(([, key]) => league.arms.some((arm) => arm[key] != null));
  const row = (arm) => el("tr",
    el("td", arm.arm, " ",
      arm.arm === league.winner && (league.within_noise ? tag("muted", "leads, within noise") : tag("good", "winner")),
      arm.errors > 0 && tag("error", count(arm.errors, "error")), arm.recorded > 0 && tag("muted", `${arm.recorded} recorded`)),
    columns.map(([, key, word]) => el("td", word(arm[key]))));
  const counted = league.counted < league.scenarios ? `${league.counted} of ` : "";
  return section(league.arms.map((arm) => arm.arm).join(" · "), `on ${league.host}, over ${counted}${count(league.scenarios, "scenario")}`,
    el("div.split.ranking",
      el("div", el("p", prose(league.sentence)),
        el("div.scroll", el("table.figures", headRow(["arm", ...columns.map(([name]) => name)]), league.arms.map(row)))),
      plot(league)));
}

function checkTable(arms, checks) {
  const table = el("table.figures", headRow(["check", ...arms, ""]));
  const never = ({ tallies }) => (tallies.every((it) => it.passed === 0) ? tag("error", "never passes") : tag("muted", "never discriminates"));
  const more = paged(checks, 15, (check) => table.append(el("tr",
    el("td", check.check), check.tallies.map((it) => el("td", tally(it))), el("td", check.discriminates === false && never(check)))));
  return [el("div.scroll", table), more];
}

function checksAcross(league) {
  const idle = league.checks.filter((check) => check.discriminates === false).length;
  const checks = league.checks.toSorted((a, b) => (b.discriminates === true) - (a.discriminates === true));
  const arms = league.arms.map((arm) => arm.arm);
  const summary = `${arms.join(", ")} on ${league.host}: ${count(checks.length, "check")}`;
  return fold([summary, idle > 0 && `, of which ${number(idle)} never told the arms apart`], () => checkTable(arms, checks), rankings.length === 1);
}

// ---- Sessions

function sessionBody({ fault, grade, steps, answer, evidence }) {
  const part = (title, tagName, items) => items.length > 0 && [el("h4", title), el(tagName, items)];
  const item = (tone, word, text, ...notes) => el("li", el(`b.${tone}`, word), " ", text, notes.map((note) => note && el("div", note)));
  return [
    fault && el("p.alert.error.text", `${fault.cause}: ${fault.message}`, fault.help && ["\n", prose(fault.help)]),
    part("Checks", "ul", grade.checks.map((it) =>
      item(it.outcome, it.outcome.replace("-", " "), [it.label, it.claimed && [" ", tag("muted", "claimed")]], it.expected && `expected: ${it.expected}`, it.happened))),
    part("Judge", "ul", grade.judged.map((it) => item(it.pass ? "pass" : "fail", `${it.pass ? "pass" : "fail"} ${number(it.score)}`, it.criterion, it.reason))),
    part("Trailer claims", "ul", grade.claims.map((it) => item(it.mark, it.mark, `${it.trailer}: ${it.text}`, it.why))),
    part("Steps", "ol", steps.map((step) => el("li", step))),
    answer && [el("h4", "Answer"), el("pre.answer", answer)],
    evidence && el("p.note", "Evidence: ", evidence),
  ];
}

function sessions(cell, arm) {
  const first = Math.max(0, arm.sessions.findIndex(([status]) => status !== "pass"));
  const draw = ([at, [status, session]]) => {
    const { tokens } = session;
    const facts = [tokens && `${number(tokens.input + tokens.cached + tokens.output)} tokens`, seconds(session.seconds), session.model,
      session.reused && "reused", session.recorded && "recorded elsewhere"];
    const summary = [`Session ${at + 1} `, el(`b.${status}`, status), " ", el("span.note", facts.filter(Boolean).join(" · "))];
    return fold(summary, () => sessionBody(session), at === first);
  };
  return el("div", el("h3", cell.arm), arm.shortfall && el("p.bad", arm.shortfall), list([...arm.sessions.entries()], 20, draw));
}

function opened(row) {
  const detail = detailOf(row);
  return [
    detail.why && el("p", detail.why),
    el("p.note", detail.path),
    el("pre.answer", detail.task.trim()),
    row.cells.length > 1 && detail.checks.length > 0 && checkTable(row.cells.map((cell) => cell.arm), detail.checks),
    el("div.split", row.cells.map((cell, at) => sessions(cell, detail.arms[at]))),
  ];
}

// ---- The grid

function range({ tally: { passed, runs }, interval: [low, high] }) {
  const [band, dot] = [el("i"), el("u")];
  Object.assign(band.style, { left: percent(low), width: percent(high - low) });
  dot.style.left = percent(passed / runs);
  const words = `95% interval: ${percent(low)} to ${percent(high)}`;
  return Object.assign(el("span.range", band, dot), { title: words, role: "img", ariaLabel: words });
}

function gridCell(cell) {
  const tone = TONES[cell.verdict];
  const marks = [cell.tokens != null && `${number(cell.tokens)} tok`, cell.reused > 0 && "reused", cell.recorded > 0 && "recorded", !tone && cell.verdict];
  return el("td.cell",
    el("span.arm", cell.arm),
    el("b", tally(cell.tally)), cell.interval && range(cell),
    el("small", marks.filter(Boolean).join(" · ")),
    tone && tag(tone, cell.verdict),
    cell.status === "fail" && tag("bad", "failed"),
    (cell.errors > 0 || cell.status === "error") && tag("error", cell.errors > 0 ? count(cell.errors, "error") : "error"));
}

function gridRow(row) {
  const button = Object.assign(el("button", row.scenario), { ariaExpanded: false });
  const node = el("tr.row", el("td", button), el("td.muted", row.host), row.cells.map(gridCell));
  let below;
  node.onclick = () => {
    if (below) below.hidden = !below.hidden;
    else node.after((below = el("tr", Object.assign(el("td.opened", opened(row)), { colSpan: node.children.length }))));
    button.ariaExpanded = !below.hidden;
  };
  return node;
}

function gridSection() {
  const views = {
    "all results": () => true,
    errors: (cell) => cell.status === "error" || cell.errors > 0,
    failed: (cell) => cell.status === "fail",
    worse: (cell) => cell.verdict === "worse",
    better: (cell) => cell.verdict === "better",
    flipped: (cell) => cell.flipped,
  };
  const search = Object.assign(el("input"), { type: "search", placeholder: "Filter by scenario, host or arm", ariaLabel: "Filter" });
  const offered = Object.keys(views).filter((name) => grid.some((row) => row.cells.some(views[name])));
  const view = Object.assign(el("select", offered.map((name) => el("option", name))), { ariaLabel: "Show" });
  const [found, body] = [Object.assign(el("span.note"), { id: "found", role: "status" }), el("div")];
  const draw = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const matches = (row) => row.cells.some((cell) => {
      const name = `${row.scenario}::${row.host}::${cell.arm}`.toLowerCase();
      return views[view.value](cell) && words.every((word) => name.includes(word));
    });
    const rows = grid.filter(matches);
    found.textContent = count(rows.reduce((sum, row) => sum + row.cells.length, 0), "cell");
    // Scenarios with the same arms share a table.
    const [tables, holder] = [new Map(), el("div")];
    const more = paged(rows, 25, (row) => {
      const arms = row.cells.map((cell) => cell.arm);
      const key = JSON.stringify(arms);
      if (!tables.has(key)) holder.append(el("div.scroll", tables.set(key, el("table.grid", headRow(["scenario", "host", ...arms]))).get(key)));
      tables.get(key).append(gridRow(row));
    });
    body.replaceChildren(holder, more);
  };
  search.oninput = view.onchange = draw;
  draw();
  const hasBars = grid.some((row) => row.cells.some((cell) => cell.interval));
  return section("Scenarios", `sessions passed${hasBars ? ", with the 95% interval" : ""}; open a row for its sessions`,
    el("div.controls", search, view, found), body);
}

// ---- What changed

function flip([row, at]) {
  const detail = detailOf(row);
  const [cell, { flip, settle }] = [row.cells[at], detail.arms[at]];
  if (!flip) return null;
  const side = (arm, shown) => {
    const [status, session] = detail.arms[arm].sessions[shown] ?? [];
    return session && el("div",
      el("h4", `${row.cells[arm].arm}, session ${shown + 1} `, el(`span.${status}`, status)),
      el("pre.answer", session.answer || (session.recorded ? "Recorded elsewhere, without its answer." : "No answer.")),
      session.grade.judged.map((it) => el("p.note", `Judge, ${number(it.score)}: ${it.reason}`)));
  };
  const rose = ({ before, after }) => after.passed * before.runs > before.passed * after.runs;
  return [
    el("h3", `${row.scenario} `, el("span.note", `${row.host} `), cell.verdict && tag(TONES[cell.verdict] ?? "muted", cell.verdict)),
    el("ul",
      flip.checks.map((it) => el("li", el(rose(it) ? "b.good" : "b.bad", `${tally(it.before)} → ${tally(it.after)}`), "  ", it.check)),
      flip.decisions.length > 0 && el("li.note", "Decisions: ", flip.decisions.map((it) => `${it.name}: ${it.before} → ${it.after}`).join("; "))),
    el("div.split", side(flip.reference, flip.sessions[0]), side(at, flip.sessions[1])),
    settle && el("p.note", "This may be noise. To settle it: ", el("code", settle)),
  ];
}

function diffSection() {
  const diffs = load("diffs").map((text) => ({ text, arms: new Set(), scenarios: new Set() }));
  for (const row of grid) {
    for (const cell of row.cells.filter((cell) => cell.diff != null)) {
      diffs[cell.diff].arms.add(`${cell.against} → ${cell.arm}`);
      diffs[cell.diff].scenarios.add(row.scenario);
    }
  }
  const draw = (diff) => {
    const [first, ...rest] = diff.scenarios;
    const where = `in ${first}${rest.length > 0 ? ` and ${number(rest.length)} more` : ""}`;
    return fold([[...diff.arms].join(", "), " ", el("span.note", where)], () => colour(el("pre.diff", diff.text)), diff === diffs[0]);
  };
  return diffs.length > 0 && section("What differs between the arms", null, list(diffs, 10, draw));
}

function otherTests() {
  const tests = load("others");
  const [red, green] = [tests.filter(([, , text]) => text), tests.filter(([, , text]) => !text)];
  return tests.length > 0 && section("Other tests", "contracts, wrong scripts and broken files",
    list(red, 10, ([name, status, text]) => [el("h3", el(`span.${status}`, status), " ", name), el("pre", text)]),
    green.length > 0 && fold(`${number(green.length)} passed`, () => list(green, 100, ([name]) => el("p.note", name))));
}

document.querySelectorAll("pre.diff").forEach(colour);
const live = rankings.filter((league) => !league.scripted);
const flipped = grid.flatMap((row) => row.cells.flatMap((cell, at) => (cell.flipped ? [[row, at]] : [])));
fill(document.getElementById("rankings"), list(live, 4, ranking));
fill(document.getElementById("results"), [
  grid.length > 0 && gridSection(),
  flipped.length > 0 && section("Flipped", `${count(flipped.length, "cell")} against the reference`, list(flipped, 3, flip)),
  diffSection(),
  rankings.length > 0 && section("Checks across arms", null, list(rankings, 10, checksAcross)),
  otherTests(),
]);
