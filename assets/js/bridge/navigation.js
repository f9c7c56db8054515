// Tabs and links. A link's settings live after the #, which browsers never send to a server.

export const linked = () => new URLSearchParams(location.hash.slice(1));

/** @param {string} name */
export function openTab(name) {
  document.getElementById(`${name}-button`)?.click();
  scrollTo(0, 0);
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

/** @param {Record<string, string>} parameters @param {import("../state/notice.js").Notice} status @param {string} what */
export async function copyLink(parameters, status, what) {
  const { href } = new URL(`#${new URLSearchParams(parameters)}`, location.href);
  try {
    await navigator.clipboard.writeText(href);
    status.say(`Copied a link to ${what}.`);
  } catch {
    status.say(`This is a link to ${what}: ${href}`);
  }
}
