// Tabs and links. A link's settings live after the #, which browsers never send to a server.

/** @typedef {import("../state/notice.js").Notice} Notice */

export const linked = () => new URLSearchParams(location.hash.slice(1));

const isInLearn = () => ["lesson", "assignment", "teach", "lecture"].some((key) => linked().has(key));

/** The address is the one record of which tab is open, so that Back and a reload both return to it. */
const addressedTab = () => (isInLearn() ? "learn" : (linked().get("tab") ?? "race"));

/** @param {string} name */
const clickTab = (name) => document.getElementById(`${name}-button`)?.click();

/** @param {string} name */
export function openTab(name) {
  clickTab(name);
  scrollTo(0, 0);
}

/** Take a link's settings out of the address, once they no longer say what is shown. */
export const forgetLink = () => history.replaceState(history.state, "", location.href.split("#")[0]);

/** Keep the address and the open tab in step. Gradio's tabs and the static site's both have buttons named for them. */
export function followTabs() {
  /** @type {Record<string, string>} */
  const addresses = { race: "", learn: "#lesson=tokens" };
  function showAddressed() {
    if (isInLearn()) addresses.learn = location.hash;
    clickTab(addressedTab());
  }
  /** @param {EventTarget | null} target */
  function record(target) {
    const name = target instanceof Element && target.closest("[role=tab]")?.id.replace(/-button$/, "");
    if (name && name !== addressedTab())
      history.pushState(null, "", location.href.split("#")[0] + (addresses[name] ?? `#tab=${name}`));
  }
  document.addEventListener("click", ({ target }) => record(target), { capture: true });
  addEventListener("popstate", showAddressed);
  // A quick visitor has chosen a tab before this script arrives.
  if (addressedTab() === "race") record(document.querySelector("[role=tab][aria-selected=true]"));
  else showAddressed();
}

/** The other tabs reach the Race tab through this object, which it fills in as it starts. */
export const raceTab = {
  /** Return the prompt and settings that are typed there, or throw if one is wrong. @type {() => RaceSettings} */
  settings: () => {
    throw new Error("The Race tab is still starting. Try again in a moment.");
  },
  isRaw: () => false,
  /** Run a race, leaving what is typed alone. @type {(settings: RaceSettings) => void} */
  run: () => {},
  /** Return the race on show, if the visitor ran it or brought it. @type {() => Trace | null} */
  ownRace: () => null,
  /** Replay the race on show, or else a recording, at a cost. @type {(cost: Cost, recording?: string) => void} */
  replayAt: () => {},
};

/** On a Space, `home` is its page on the Hub. */
export const links = { home: "" };

/** Return where links lead. It never has this page's query, because the Hub puts a private Space's token there. */
export const homeAddress = () => links.home || location.origin + location.pathname;

/** @param {Record<string, string>} parameters */
export const addressOf = (parameters, home = "") => `${home || homeAddress()}#${new URLSearchParams(parameters)}`;

/** Where the clipboard is refused, as in some frames, the text is shown instead. @param {string} text @param {Notice} status @param {string} what */
export async function copyText(text, status, what) {
  try {
    await navigator.clipboard.writeText(text);
    status.say(`Copied ${what}.`);
  } catch {
    status.say(`This is ${what}: ${text}`);
  }
}

/** @param {Record<string, string>} parameters @param {Notice} status @param {string} what */
export const copyLink = (parameters, status, what) => copyText(addressOf(parameters), status, `a link to ${what}`);
