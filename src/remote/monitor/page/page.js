// Names and commands come from the debugged programs, so they only ever become text nodes.

// Programs without the agent cannot call the monitor, so a page that is in view asks for a look now and then.
const LOOK_INTERVAL_MS = 5000;
const RETRY_MS = 2000;

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function say(id, text) {
  byId(id).textContent = text;
  byId(id).hidden = text === "";
}

// It is kept out of the address bar, and so out of the history and of screenshots.
function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return;
  sessionStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname);
}

async function ask(method, route) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const response = await fetch(`api/${route}`, { method, headers }).catch(() => {
    throw new Error("The monitor does not answer, so what is shown may be out of date.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function button(label, work) {
  const made = element("button", "", label);
  made.addEventListener("click", () => work().catch((error) => say("outcome", error.message)));
  return made;
}

async function showReport(route) {
  const frame = byId("report");
  frame.hidden = true;
  say("outcome", "Reading the GPU's state...");
  frame.srcdoc = await (await ask("POST", `${route}/report`)).text();
  say("outcome", "");
  frame.hidden = false;
}

function fitReport() {
  const frame = byId("report");
  frame.style.height = `${frame.contentDocument.documentElement.offsetHeight}px`;
}

// A link within the report would load this page into the frame.
function followInReport(event) {
  const link = event.target.closest("a");
  if (link === null) return;
  event.preventDefault();
  byId("report").contentDocument.querySelector(link.getAttribute("href"))?.scrollIntoView({ block: "center" });
}

function releaseButton(pid) {
  return button("Release", async () => say("outcome", await (await ask("POST", `processes/${pid}/release`)).text()));
}

function noticeCard(notice) {
  const facts = [
    ["Device", notice.device],
    ["Context", notice.context],
    ["Kernel", notice.kernel],
    ["Reason", notice.reason],
  ].filter(([, value]) => value !== null);
  const actions = element("p", "");
  if (notice.held) {
    actions.append(button("Report", () => showReport(`processes/${notice.pid}`)), releaseButton(notice.pid));
    actions.append(element("code", "", `warpsight attach ${notice.pid}`));
  } else {
    if (notice.snapshot !== null) actions.append(button("Report", () => showReport(`notices/${notice.id}`)));
    actions.append(button("Dismiss", () => ask("POST", `notices/${notice.id}/dismiss`)));
  }
  const time = new Date(notice.time * 1000).toLocaleString();
  return element(
    "section",
    `card notice ${notice.held ? "held" : ""}`,
    element("h2", notice.held ? "alarm" : "", `Process ${notice.pid}${notice.held ? " is held" : ""}: ${notice.summary}`),
    element("p", "faint", `${time} \u00b7 ${notice.command}`),
    element("p", "", facts.map(([name, value]) => `${name}: ${value}`).join(" \u00b7 ")),
    actions,
  );
}

function processRow(process) {
  const command = element("td", "", element("code", "", process.command));
  command.style.paddingLeft = `${0.6 + 1.2 * process.depth}rem`;
  if (process.reason !== null && process.state !== "launcher") {
    command.append(element("div", "faint", `It ${process.cause} [${process.reason}]; ${process.fix}.`));
  }
  const actions = element("td", "");
  if (process.attachable && process.state !== "waiting") {
    actions.append(button("Report", () => showReport(`processes/${process.pid}`)));
  }
  if (process.state === "held" || process.state === "waiting") actions.append(releaseButton(process.pid));
  const gpus = process.gpus.map((gpu) => gpu.id).join(",") || (process.owns_context ? "?" : "-");
  const cells = [String(process.pid), process.user, gpus].map((text) => element("td", "", text));
  return element("tr", "", ...cells, element("td", process.hold === null ? "" : "alarm", process.state), command, actions);
}

// Drawing what has not changed would drop the user's selection, or a click that is under way.
const drawn = new Map();
function draw(id, items, make) {
  const text = JSON.stringify(items, (key, value) => (key === "seconds_left" ? null : value));
  if (drawn.get(id) !== text) byId(id).replaceChildren(...items.map(make));
  drawn.set(id, text);
}

function show(state) {
  const held = state.notices.filter((notice) => notice.held).length;
  document.title = `${held > 0 ? `(${held} held) ` : ""}warpsight on ${state.host}`;
  byId("host").textContent = `on ${state.host}`;
  draw("notices", state.notices, noticeCard);
  draw("processes", state.processes, processRow);
  const empty = state.processes.length === 0 ? ["No CUDA process is running. Start one with 'warpsight run -- COMMAND'."] : [];
  byId("notes").textContent = [...empty, ...state.notes].join(" ");
  byId("listing").hidden = false;
}

async function follow() {
  for (let version = 0; ; ) {
    try {
      const state = await (await ask("GET", `state?after=${version}`)).json();
      say("trouble", "");
      show(state);
      version = state.version;
    } catch (error) {
      say("trouble", error.message);
      version = 0;
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}

function lookAgain() {
  // `follow` reports a monitor that has gone.
  if (!document.hidden) ask("POST", "refresh").catch(() => undefined);
}

takeToken();
addEventListener("hashchange", takeToken);
byId("report").addEventListener("load", () => {
  const report = byId("report").contentDocument;
  new ResizeObserver(fitReport).observe(report.documentElement);
  report.addEventListener("click", followInReport);
});
document.addEventListener("visibilitychange", lookAgain);
setInterval(lookAgain, LOOK_INTERVAL_MS);
lookAgain();
await follow();
