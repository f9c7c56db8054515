// Starts one tab's view inside its Gradio component, and gives it what it needs from the page.
import { costModel } from "./cost-model.js";
import { h } from "./dom.js";
import { redrawPlots } from "./plot.js";

let prepared = null;

async function fetchJson(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`Could not load ${url.pathname.split("/").at(-1)} (${response.status}). Reload the page.`);
  const blob = await response.blob();
  const zipped = new Uint8Array(await blob.slice(0, 1).arrayBuffer())[0] === 0x1f;
  return new Response(zipped ? blob.stream().pipeThrough(new DecompressionStream("gzip")) : blob).json();
}

/** The server's functions, as promises that reject with its message. */
const asking = (server) => new Proxy({}, {
  get: (_, name) => async (argument = {}) => {
    const reply = await server[name](argument).catch(() => null);
    if (!reply || reply.error) throw new Error(reply?.error ?? "The server did not answer. Check that it is still running.");
    return reply.value;
  },
});

export async function mount({ module, root, base, urls, data, server, emit, frame, onFrame }) {
  const assets = new URL(urls.assets, base);
  // The lanes need no Plotly, so they show at once and the charts follow.
  prepared ??= (async () => {
    document.head.append(h("script", { src: new URL(urls.plotly, base), onload: redrawPlots }));
    costModel.usePaper((await fetchJson(new URL("paper/nemotron-8b.json", assets))).ms_per_nfe_by_rows);
  })();
  const [{ start }] = await Promise.all([import(`./${module}.js`), prepared]);
  const recording = (name) => fetchJson(new URL(`recordings/${name}.json.gz`, assets));
  start({ root, data, server: asking(server), emit, frame, onFrame, recording });
}
