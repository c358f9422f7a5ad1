// The entries of the list: notices, jobs and processes.
import { ask } from "./api.js";
import { showReport } from "./detail.js";
import { button, byId, element, onClick, say } from "./dom.js";

const ENDINGS = {
  debugged: "A debugger took the hold over.",
  released: "It was held, and then released.",
  "timed-out": "It was held until the time ran out.",
  ended: "It was held, and has ended.",
};

let holdEnds = new Map();
let toRelease = null;

export function showTimesLeft() {
  for (const span of document.querySelectorAll("[data-hold]")) {
    const end = holdEnds.get(Number(span.dataset.hold));
    const seconds = Math.max(0, Math.round((end - performance.now()) / 1000));
    span.textContent = end === undefined ? "" : `${Math.floor(seconds / 60)} min ${seconds % 60} s left`;
  }
}

export function noteHolds(processes) {
  const timed = processes.filter((row) => (row.hold?.seconds_left ?? null) !== null);
  holdEnds = new Map(timed.map((row) => [row.pid, performance.now() + 1000 * row.hold.seconds_left]));
  showTimesLeft();
}

function timeLeft(pid) {
  const span = element("span", "");
  span.dataset.hold = pid;
  return span;
}

function commandLine(command) {
  const line = element("code", "command faint", command);
  line.title = command.slice(0, 1000);
  return line;
}

function consequenceFor(process) {
  if (process.state === "waiting") return "starts CUDA without a debugger";
  if (process.hold.may_resume) return "carries on from where it is held";
  return "gets its CUDA error, and will probably exit. Its GPU can then no longer be debugged, but a snapshot stays";
}

function releaseButton(process, key) {
  return button("Release", key, () => {
    toRelease = process.pid;
    byId("consequence").textContent = `Process ${process.pid} ${consequenceFor(process)}.`;
    byId("question").showModal();
  });
}

function reportButton(pid, key) {
  const subject = { title: `Process ${pid}`, route: `processes/${pid}`, covers: (row) => row.pid === pid };
  return button("Report", key, () => showReport(subject));
}

// `notice.process` is the row of a held one.
export function noticeCard(notice) {
  const facts = [
    ["Device", notice.device],
    ["Context", notice.context],
    ["Kernel", notice.kernel],
    ["Reason", notice.reason],
  ].filter(([, value]) => value !== null);
  const key = `notice ${notice.id}`;
  const time = new Date(notice.time * 1000).toLocaleString();
  const actions = element("p", "actions");
  if (notice.held) {
    actions.append(reportButton(notice.pid, key), releaseButton(notice.process, key));
    actions.append(element("code", "", `warpsight attach ${notice.pid}`));
  } else {
    const saved = { title: `Process ${notice.pid} at ${time}`, route: `notices/${notice.id}`, covers: () => false };
    if (notice.snapshot !== null) actions.append(button("Report", key, () => showReport(saved)));
    actions.append(button("Dismiss", key, () => ask("POST", `notices/${notice.id}/dismiss`)));
  }
  return element(
    "section",
    `card notice ${notice.held ? "held" : ""}`,
    element("h2", notice.held ? "alarm" : "", `Process ${notice.pid}${notice.held ? " is held" : ""}: ${notice.summary}`),
    element("p", "faint", `${time} \u00b7 `, notice.held ? timeLeft(notice.pid) : (ENDINGS[notice.ending] ?? "Not held.")),
    commandLine(notice.command),
    element("p", "", facts.map(([name, value]) => `${name}: ${value}`).join(" \u00b7 ")),
    actions,
  );
}

function remarkOn(process) {
  if (process.state === "waiting") {
    return `It waits just before CUDA starts, for 'warpsight attach ${process.pid}'. Release starts it without a debugger.`;
  }
  if (process.reason !== null && process.state !== "launcher") return `It ${process.cause} [${process.reason}]; ${process.fix}.`;
  return null;
}

function processEntry(process, className, showsCommand) {
  const key = `process ${process.pid}`;
  const gpus = process.gpus.map((gpu) => gpu.id).join(",");
  const facts = [process.job && `Rank ${process.job.rank}`, `pid ${process.pid}`, process.user, gpus && `GPU ${gpus}`];
  const state = element("b", process.hold === null ? "" : "alarm", `${process.state} `);
  const remark = remarkOn(process);
  const actions = element(
    "p",
    "actions",
    element("span", "", `${facts.filter(Boolean).join(" \u00b7 ")} \u00b7 `, state, timeLeft(process.pid)),
    process.attachable && process.state !== "waiting" ? reportButton(process.pid, key) : null,
    process.state === "held" || process.state === "waiting" ? releaseButton(process, key) : null,
  );
  return element(
    "div",
    `process ${className}`,
    actions,
    showsCommand ? commandLine(process.command) : null,
    remark && element("p", "faint", remark),
  );
}

// Each is one process, or those of one job by rank. What waits for somebody comes first.
export function inGroups(processes) {
  const groups = new Map();
  for (const row of processes) {
    const key = row.job?.id ?? row.pid;
    groups.set(key, [...(groups.get(key) ?? []), row]);
  }
  const waits = (rows) => Number(rows.some((row) => row.state === "held" || row.state === "waiting"));
  const byRank = (rows) => rows.sort((one, other) => (one.job?.rank ?? 0) - (other.job?.rank ?? 0));
  return [...groups.values()].map(byRank).sort((one, other) => waits(other) - waits(one));
}

export function groupCard(rows) {
  const { job, command } = rows[0];
  if (!job?.id) return processEntry(rows[0], "card", true);
  const count = new Set(rows.map((row) => row.job.rank)).size;
  const subject = { title: `Job ${job.id}`, route: `jobs/${job.id}`, covers: (row) => row.job?.id === job.id };
  const heading = `Job ${job.id} (${job.launcher}): ${count}${job.size === null ? "" : ` of ${job.size}`} ranks here`;
  return element(
    "section",
    "card job",
    element("div", "bar", element("h2", "", heading), button("Job report", job.id, () => showReport(subject))),
    commandLine(command),
    ...rows.map((row) => processEntry(row, "", row.command !== command)),
  );
}

onClick(byId("cancel"), () => byId("question").close());
onClick(byId("confirm"), async () => {
  byId("question").close();
  say("outcome", await ask("POST", `processes/${toRelease}/release`));
});
