// The entry point of the static site. It starts the app's own tabs, and answers from files what they ask of a server.
import { fetchPacked } from "./lib/json.js";
import { useFacts } from "./state/facts.js";
import { checkedTrace } from "./trace/reader.js";
import { button, Status } from "./ui/controls.js";
import { followSystemTheme } from "./ui/dom.js";
import { jsonIn } from "./ui/files.js";
import { plotly } from "./ui/plot.js";

const TABS = ["race", "learn", "lab"];
const NOT_LOADED = "Part of this site could not be loaded. Check your connection.";
const { facts, data } = JSON.parse(document.getElementById("data")?.textContent ?? "");
/** @param {string} path */
const own = (path) => new URL(`../${path}`, import.meta.url);
/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {Map<string, Promise<Json>>} */
const fetched = new Map();

/** @param {string} path */
function packed(path) {
  const content = fetched.get(path) ?? fetchPacked(own(`${path}.json.gz`), NOT_LOADED);
  fetched.set(path, content);
  content.catch(() => fetched.delete(path));
  return content;
}

/** These answer from files what the app's tabs ask of its server. @type {Record<string, (argument: Json) => Promise<Json>>} */
const SERVICES = {
  model_status: async () => ({ state: "ready" }),
  masks: async ({ layout, schedule, width, draft }) => (await packed(`masks/${layout}-${schedule}`))[width - 1][draft],
  async page_shell() {
    const response = await fetch(own("export-shell.txt")).catch(() => null);
    if (!response?.ok) throw new Error(NOT_LOADED);
    return response.text();
  },
  open_race: async (file) => JSON.stringify(checkedTrace(await jsonIn(file), file.name, await packed("trace-rules"))),
};

/** @param {string} tab */
async function start(tab) {
  const root = /** @type {HTMLElement} */ (element(`${tab}-view`).firstElementChild);
  /** @type {Page} */
  const page = {
    root,
    data,
    ask: (service, argument) => SERVICES[service]?.(argument) ?? Promise.reject(new Error(data.noModelNotice)),
    recording: (name) => packed(`recordings/${name}`),
    // No job is ever admitted, so nothing comes back from a server.
    trouble: async () => null,
    async *runJob() {},
    unpack: async () => [],
  };
  const status = new Status();
  try {
    (await import(`./${tab}/tab.js`)).start(page);
  } catch {
    // A browser remembers that a script failed to load, until the page is loaded again.
    status.fail(NOT_LOADED);
    const retry = button("Try again", () => location.reload());
    root.append(status.element, retry);
  }
}

const started = new Set();

/** @param {string} chosen */
function show(chosen) {
  for (const tab of TABS) {
    element(`${tab}-button`).ariaSelected = String(tab === chosen);
    element(`${tab}-button`).tabIndex = tab === chosen ? 0 : -1;
    element(`${tab}-view`).hidden = tab !== chosen;
  }
  if (!started.has(chosen)) start(chosen);
  started.add(chosen);
}

followSystemTheme();
useFacts(facts);
plotly.url = own("plotly.min.js").href;
element("no-server").remove();
for (const [index, tab] of TABS.entries()) {
  element(`${tab}-button`).addEventListener("click", () => show(tab));
  element(`${tab}-button`).addEventListener("keydown", (event) => {
    const step = { ArrowLeft: TABS.length - 1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.stopPropagation(); // or the race would step too
    const next = element(`${TABS[(index + step) % TABS.length]}-button`);
    next.focus();
    next.click();
  });
}
show("race"); // which then opens the tab that the address names
