// Tabs and links. A link's settings live after the #, which browsers never send to a server.

export const linked = () => new URLSearchParams(location.hash.slice(1));

/** The address is the one record of which tab is open, so that Back and a reload both return to it. */
const addressedTab = () => (linked().has("lesson") ? "learn" : (linked().get("tab") ?? "race"));

/** @param {string} name */
const clickTab = (name) => document.getElementById(`${name}-button`)?.click();

/** @param {string} name */
export function openTab(name) {
  clickTab(name);
  scrollTo(0, 0);
}

/** Takes a link's settings out of the address, once they no longer say what is shown. */
export const forgetLink = () => history.replaceState(history.state, "", location.href.split("#")[0]);

/** Keeps the address and the open tab in step. Gradio's tabs and the static site's both have buttons named for them. */
export function followTabs() {
  /** @type {Record<string, string>} */
  const addresses = { race: "", learn: "#lesson=tokens" };
  function showAddressed() {
    if (linked().has("lesson")) addresses.learn = location.hash;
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

/** What the other tabs may ask of the Race tab, which fills this in as it starts. */
export const raceTab = {
  /** The prompt and settings that are typed there. It throws if one of them is wrong. @type {() => Json} */
  settings: () => ({}),
  isRaw: () => false,
  /** Run a race, leaving what is typed alone. @type {(settings: Json) => void} */
  run: () => {},
  /** The race on show, if the visitor ran it or brought it. @type {() => Trace | null} */
  ownRace: () => null,
  /** Replay the race on show, or else a recording, at a cost. @type {(cost: Cost, recording?: string) => void} */
  replayAt: () => {},
};

/** Where links lead, if not to this page's own address. On a Space that is its page on the Hub. */
export const links = { home: "" };

/**
 * A link never has this page's query, because the Hub puts a private Space's token there.
 * @param {Record<string, string>} parameters
 * @param {import("../state/notice.js").Notice} status
 * @param {string} what
 */
export async function copyLink(parameters, status, what) {
  const href = `${links.home || location.origin + location.pathname}#${new URLSearchParams(parameters)}`;
  try {
    await navigator.clipboard.writeText(href);
    status.say(`Copied a link to ${what}.`);
  } catch {
    status.say(`This is a link to ${what}: ${href}`);
  }
}
