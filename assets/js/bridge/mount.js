// Starts one tab's view inside its Gradio component, and gives it what it needs from the page.

import { fetchPacked, fromBase64 } from "../lib/json.js";
import { useFacts } from "../state/facts.js";
import { plotly } from "../ui/plot.js";

/**
 * @typedef {object} Page
 * @property {HTMLElement} root
 * @property {Json} data What app/page gave this tab.
 * @property {(service: string, argument?: Json) => Promise<Json>} ask Calls the server, and rejects with its message.
 * @property {() => Promise<string | null>} trouble Why the server cannot be used, if it cannot.
 * @property {(name: string) => Promise<Json>} recording
 * @property {Record<string, (data?: Json) => void>} emit
 * @property {() => Json} frame
 * @property {(chunk: string) => Promise<Json[]>} unpack The events in one of a frame's chunks.
 * @property {(listener: () => void) => void} onFrame
 * @property {(listener: () => void) => void} onLost When Gradio reports that a job failed, or was not let in.
 */

const UNREACHABLE = "The server cannot be reached. Check that it is still running, and your connection.";
const NO_RECORDING = `This recording could not be loaded. ${UNREACHABLE}`;
const USUAL_PROXY_LIMIT = 2 ** 20; // bytes in a request, under nginx's defaults
const TOO_LARGE =
  "That is more than this host lets through in one request. Use a smaller file, or ask the host to allow more.";

/** @type {Page["unpack"]} */
const unpack = (chunk) =>
  new Response(new Response(fromBase64(chunk)).body?.pipeThrough(new DecompressionStream("deflate"))).json();

/** @param {Json} given From the script in app/page/views.py. */
export async function mount({ room, root, base, urls, data, facts, server, emit, frame, onFrame }) {
  useFacts(facts);
  plotly.url = new URL(urls.plotly, base).href;

  async function trouble() {
    const response = await fetch(new URL("gradio_api/login_check", base)).catch(() => null);
    if (response?.status === 401) return "Your login is no longer valid. Reload the page and log in again.";
    return response?.ok ? null : UNREACHABLE;
  }

  /** @type {Page["ask"]} */
  async function ask(service, argument = {}) {
    const reply = await server[service](argument).catch(() => null);
    const large = !reply && JSON.stringify(argument).length > USUAL_PROXY_LIMIT;
    if (!reply)
      throw new Error((await trouble()) ?? (large ? TOO_LARGE : "The server did not answer. Reload the page."));
    if (reply.error) throw new Error(reply.error);
    return reply.value;
  }

  /** @type {Page["recording"]} */
  const recording = (name) => fetchPacked(new URL(`${urls.assets}recordings/${name}.json.gz`, base), NO_RECORDING);
  /** @type {Page["onLost"]} */
  const onLost = (listener) => root.addEventListener("lost", listener);
  const { start } = await import(`../${room}/tab.js`);
  start({ root, data, ask, trouble, recording, emit, frame, unpack, onFrame, onLost });
}
