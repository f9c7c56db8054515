// On huggingface.co a Space runs in a frame, and only the page around it knows who is signed in. When asked, that page
// gives headers which charge a request to the visitor's own ZeroGPU quota.

const HUB = "https://huggingface.co";
const GREETING = "supports-zerogpu-headers";
const REQUEST = "zerogpu-headers";
const PATIENCE_MILLISECONDS = 5000;

let isInTheHub = false;
addEventListener("message", ({ data, origin, source }) => {
  isInTheHub ||= data === GREETING && origin === HUB && source === parent;
});
if (parent !== window && location.hostname.endsWith(".hf.space")) parent.postMessage(GREETING, HUB);

/** Anywhere else there are none. @returns {Promise<Record<string, string>>} */
export async function quotaHeaders() {
  if (!isInTheHub) return {};
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = ({ data }) => resolve(data ?? {});
    setTimeout(resolve, PATIENCE_MILLISECONDS, {});
    parent.postMessage(REQUEST, HUB, [port2]);
  });
}
