// Reads a stream of server-sent events. `EventSource` would not do, because it calls again whenever a stream ends.

/**
 * Yield each event's name and its JSON. It throws if the connection breaks or `signal` aborts it.
 * @param {URL} url
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<{name: string, data: unknown}>}
 */
export async function* serverEvents(url, signal) {
  const response = await fetch(url, { signal, cache: "no-store" });
  if (!response.ok || !response.body) throw new Error(`The server answered ${response.status}.`);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const messages = (unfinished + read.value).split("\n\n");
    unfinished = messages.pop() ?? "";
    for (const message of messages) {
      const name = message.match(/^event: (.*)$/m)?.[1] ?? "message";
      yield { name, data: JSON.parse(message.match(/^data: (.*)$/m)?.[1] ?? "null") };
    }
  }
}
