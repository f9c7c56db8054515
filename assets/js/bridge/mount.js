// Starts one tab's view inside its Gradio component, and gives it what it needs from the page.

import { fetchPacked, fromBase64 } from "../lib/json.js";
import { useFacts } from "../state/facts.js";
import { plotly } from "../ui/plot.js";
import { causeOfFailure, connectionBanner, UNREACHABLE } from "./connection.js";
import { jobFrames } from "./job-stream.js";

const NO_RECORDING = `This recording could not be loaded. ${UNREACHABLE}`;
const USUAL_PROXY_LIMIT = 2 ** 20; // bytes in a request, under nginx's defaults
const TOO_LARGE =
  "That is more than this host lets through in one request. Use a smaller file, or ask the host to allow more.";

/** @type {Page["unpack"]} */
const unpack = (chunk) =>
  new Response(new Response(fromBase64(chunk)).body?.pipeThrough(new DecompressionStream("deflate"))).json();

/**
 * The script in app/page/views.py calls this.
 * @param {object} given
 * @param {string} given.tab
 * @param {HTMLElement} given.root
 * @param {URL} given.base The page's own address.
 * @param {{assets: string, plotly: string}} given.urls
 * @param {PageData} given.data
 * @param {Parameters<typeof useFacts>[0]} given.facts
 * @param {Record<string, (argument: unknown) => Promise<{value?: Json, error?: string}>>} given.server Gradio's way to the services.
 */
export async function mount({ tab, root, base, urls, data, facts, server }) {
  useFacts(facts);
  plotly.url = new URL(urls.plotly, base).href;
  root.after(connectionBanner(base));
  const trouble = () => causeOfFailure(base);

  /** @type {Page["ask"]} */
  async function ask(service, argument) {
    const reply = await server[service](argument ?? {}).catch(() => null);
    const large = !reply && JSON.stringify(argument ?? {}).length > USUAL_PROXY_LIMIT;
    if (!reply)
      throw new Error((await trouble()) ?? (large ? TOO_LARGE : "The server did not answer. Reload the page."));
    if (reply.error) throw new Error(reply.error);
    return reply.value;
  }

  /** @type {(name: string) => Promise<Json>} */
  const recording = (name) => fetchPacked(new URL(`${urls.assets}recordings/${name}.json.gz`, base), NO_RECORDING);
  /** @type {Page["runJob"]} */
  const runJob = (asked, signal) => jobFrames(base, tab, asked, signal);
  const { start } = await import(`../${tab}/tab.js`);
  start({ root, data, ask, trouble, recording, runJob, unpack });
}
