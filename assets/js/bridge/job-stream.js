// Runs one job through Gradio's HTTP API. app/page/job_endpoint.py is the other end.
// Each job has a connection of its own, and hanging up is what stops it. Nothing else reaches a job while ZeroGPU is
// still looking for a card.
import { serverEvents } from "./events.js";
import { quotaHeaders } from "./hub.js";

/**
 * @param {URL} base The page's address.
 * @param {string} tab
 * @param {object} asked
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<import("../state/jobs.js").Frame>}
 */
export async function* jobFrames(base, tab, asked, signal) {
  const endpoint = new URL(`gradio_api/call/${tab}_job`, base);
  const headers = { "Content-Type": "application/json", ...(await quotaHeaders()) };
  const body = JSON.stringify({ data: [JSON.stringify(asked)] });
  const response = await fetch(endpoint, { method: "POST", headers, body, signal });
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  const { event_id: call } = await response.json();
  for await (const { name, data } of serverEvents(new URL(`${endpoint}/${call}`), signal)) {
    if (name === "generating" && Array.isArray(data)) yield data[0];
  }
}
