// Listens to the server's heartbeat, and says when it stops. The page is never reloaded, so every tab keeps its state.
import { h, setChildren } from "../ui/dom.js";
import { serverEvents } from "./events.js";

const SILENCE_MILLISECONDS = 2500; // The server beats once a second.
const RETRY_MILLISECONDS = 700;
const IDLE_MILLISECONDS = 600_000; // A forgotten tab must not keep a paid Space awake.

export const UNREACHABLE = "The server cannot be reached. Check that it is still running, and your connection.";
const TROUBLES = {
  lost: "The server is not answering. This page keeps your work, and reconnects by itself.",
  login: "The server has restarted, and needs its password again. This page keeps your work.",
  changed: "The server is back, with other settings or a new release. Reload the page to see them.",
};

/** @typedef {keyof typeof TROUBLES | null} Trouble */

/** @type {HTMLElement[]} */
const banners = [];
/** @type {Trouble} */
let trouble = null;
/** The server's digest of its settings, as this page first heard it. @type {unknown} */
let firstDigest;
let lastUsed = performance.now();

/** A browser allows six connections to a host, so tabs that nobody is looking at leave theirs free. */
const isInUse = () => !document.hidden && performance.now() - lastUsed < IDLE_MILLISECONDS;

/** @param {URL} base @returns {Promise<"lost" | "login" | null>} */
async function checkLogin(base) {
  const signal = AbortSignal.timeout(4 * SILENCE_MILLISECONDS);
  const response = await fetch(new URL("gradio_api/login_check", base), { signal }).catch(() => null);
  if (response?.status === 401) return "login";
  return response?.ok ? null : "lost";
}

/** Resolve to the reason why a request has just failed, if the connection is to blame. @param {URL} base */
export async function causeOfFailure(base) {
  const found = await checkLogin(base);
  return (
    found && { lost: UNREACHABLE, login: "Your login is no longer valid. Log in again, and try once more." }[found]
  );
}

/** @param {Trouble} found @param {URL} base */
function show(found, base) {
  if (found === trouble) return;
  trouble = found;
  for (const banner of banners) {
    const logIn = found === "login" && h("a", { href: base.href, target: "_blank" }, "Log in, in a new tab");
    setChildren(banner, found && TROUBLES[found], " ", logIn);
    banner.hidden = !found;
  }
}

/** Follow the beats for as long as the page is in use. It throws if they end or fall silent. @param {URL} base */
async function listen(base) {
  const silence = new AbortController();
  // A browser that was busy may find the timer due before it has read a beat, so it gets a moment more.
  const wait = () => setTimeout(() => (timer = setTimeout(() => silence.abort(), 200)), SILENCE_MILLISECONDS);
  let timer = wait();
  try {
    for await (const { data: digest } of serverEvents(new URL("heartbeat", base), silence.signal)) {
      clearTimeout(timer);
      firstDigest ??= digest;
      const login = trouble === "lost" || trouble === "login" ? await checkLogin(base) : null;
      show(login ?? (digest === firstDigest ? null : "changed"), base);
      if (!isInUse()) return;
      timer = wait();
    }
    throw new Error("The server is stopping.");
  } finally {
    clearTimeout(timer);
    silence.abort();
  }
}

/** @param {URL} base */
async function watch(base) {
  for (const kind of ["pointermove", "pointerdown", "keydown"])
    addEventListener(kind, () => (lastUsed = performance.now()), { passive: true });
  const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  for (;;) {
    if (isInUse()) await listen(base).catch(() => show("lost", base));
    await pause();
  }
}

/** Return a banner for one tab. The first call starts the watch. @param {URL} base */
export function connectionBanner(base) {
  const banner = h("p.connection", { role: "alert", hidden: true });
  if (banners.push(banner) === 1) watch(base);
  return banner;
}
