// Tabs and links. A link's settings live after the #, which browsers never send to a server.

export const linked = () => new URLSearchParams(location.hash.slice(1));

export function openTab(name) {
  document.getElementById(`${name}-button`)?.click();
}

/** Lets one tab ask something of another, which may not have been opened yet. */
export const requests = new EventTarget();
export const ask = (name, detail) => requests.dispatchEvent(new CustomEvent(name, { detail }));

export async function copyLink(parameters, status) {
  history.replaceState(null, "", `#${new URLSearchParams(parameters)}`);
  try {
    await navigator.clipboard.writeText(location.href);
    status.say("Link copied.");
  } catch {
    status.say(`Copy this link: ${location.href}`);
  }
}
