// The report that is open.
import { NO_ANSWER, ask } from "./api.js";
import { byId, focusOn, onClick, say } from "./dom.js";

let open = null;
let processes = [];

// A report's own attach changes a row's state for a moment, so only what lasts is compared.
function conditionOf(subject) {
  const rows = processes.filter(subject.covers);
  return JSON.stringify(rows.map((row) => [row.pid, row.hold !== null, row.debugged, row.cuda_error]));
}

function checkStaleness() {
  const isStale = open?.condition !== undefined && open.condition !== conditionOf(open.subject);
  const hasEnded = isStale && !processes.some(open.subject.covers);
  say("stale", isStale ? `The program has ${hasEnded ? "ended" : "changed"} since, so this report is out of date.` : "");
}

// `subject` has a `title`, a `route`, and `covers`, which is true for the processes that it shows live.
export async function showReport(subject, isThorough = false) {
  const own = (open = { subject, opener: open?.subject === subject ? open.opener : document.activeElement.dataset.key });
  const condition = conditionOf(subject);
  byId("title").textContent = subject.title;
  byId("detail").hidden = false;
  byId("report").hidden = true;
  say("progress", "Reading...");
  checkStaleness();
  if (byId("list").offsetParent === null) byId("close").focus();
  try {
    const markup = await ask("POST", `${subject.route}/report${isThorough ? "?thorough" : ""}`);
    if (open !== own) return;
    own.condition = condition;
    byId("report").srcdoc = markup;
    byId("report").hidden = false;
    say("progress", `Read at ${new Date().toLocaleTimeString()}`);
    checkStaleness();
  } catch (error) {
    if (open === own) say("progress", error.message === NO_ANSWER ? "There was no answer. Try again." : error.message);
  }
}

export function noteProcesses(rows) {
  processes = rows;
  checkStaleness();
}

function closeReport() {
  const opener = open?.opener;
  open = null;
  byId("detail").hidden = true;
  focusOn(opener);
}

// A link within the report would load this page into the frame.
function followInReport(event) {
  const link = event.target.closest("a");
  if (link === null) return;
  event.preventDefault();
  const target = byId("report").contentDocument.querySelector(link.getAttribute("href"));
  target?.closest("details")?.setAttribute("open", "");
  target?.scrollIntoView({ block: "center" });
}

onClick(byId("again"), () => showReport(open.subject));
onClick(byId("thorough"), () => showReport(open.subject, true));
onClick(byId("close"), closeReport);
byId("report").addEventListener("load", () => byId("report").contentDocument.addEventListener("click", followInReport));
