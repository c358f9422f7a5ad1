// Follows the monitor's state, and draws it.
import { NO_ANSWER, ask, takeToken } from "./api.js";
import { groupCard, inGroups, noteHolds, noticeCard, showTimesLeft } from "./cards.js";
import { noteProcesses } from "./detail.js";
import { byId, draw, onClick, say } from "./dom.js";

// Programs without the agent cannot call the monitor, so a page that is in view asks for a look now and then.
const LOOK_INTERVAL_MS = 5000;
const RETRY_MS = 2000;

function show(state) {
  const withProcess = (notice) => ({ ...notice, process: state.processes.find((row) => row.pid === notice.pid) });
  const held = state.notices.filter((notice) => notice.held).map(withProcess);
  const past = state.notices.filter((notice) => !notice.held);
  document.title = `${held.length > 0 ? `(${held.length} held) ` : ""}warpsight on ${state.host}`;
  byId("host").textContent = `on ${state.host}`;
  draw("held", held, noticeCard);
  draw("processes", inGroups(state.processes), groupCard);
  draw("past", past, noticeCard);
  byId("past-heading").hidden = past.length === 0;
  const isEmpty = state.processes.length === 0 && state.trouble === null;
  say("notes", [...(isEmpty ? ["No CUDA process is running. Start one with 'warpsight run -- COMMAND'."] : []), ...state.notes].join(" "));
  say("trouble", state.trouble ?? "");
  if (byId("outcome").textContent === NO_ANSWER) say("outcome", "");
  noteHolds(state.processes);
  if (state.trouble === null) noteProcesses(state.processes);
}

async function follow() {
  for (let version = 0; ; ) {
    try {
      const state = JSON.parse(await ask("GET", `state?after=${version}`));
      if (state.version !== version) show(state);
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
addEventListener("click", () => say("outcome", ""), { capture: true });
onClick(byId("dismiss-all"), () => ask("POST", "notices/dismiss"));
document.addEventListener("visibilitychange", lookAgain);
setInterval(lookAgain, LOOK_INTERVAL_MS);
setInterval(showTimesLeft, 1000);
lookAgain();
await follow();
