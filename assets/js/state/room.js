// A room of people: the question that one of them asks in a lecture, and the race that all of them may watch.
import { formFrom, modelNamed, settingsFrom } from "./settings.js";

const POLL_MILLISECONDS = 1500;
const LABEL = "The room's race";

/**
 * A question gets the form's model and settings, unless another model knows more than word problems.
 * @param {string} prompt
 * @param {import("./settings.js").Form} form
 * @param {import("./settings.js").Choices} choices
 */
export function settingsForTheRoom(prompt, form, choices) {
  const chosen = modelNamed(choices, form.model);
  const model = [chosen, ...choices.models].find(({ classroom, anyOrder }) => !classroom && !anyOrder) ?? chosen;
  const fresh = { ...formFrom({}, choices), model: model.name, lanes: model.defaultLanes };
  const asked = { ...(model === chosen ? form : fresh), prompt, history: [] };
  return { ...settingsFrom(asked, choices), only_this_model: true };
}

/** @param {Pick<Page, "ask" | "unpack">} page @param {Player} player @param {() => boolean} isStillWanted */
export async function followTheRoom(page, player, isStillWanted) {
  const asked = { name: undefined, seen: 0 };
  let trace;
  for (let ended = false; !ended; ) {
    const more = await page.ask("public_race", asked).catch(() => null);
    /** @type {Json[]} */
    const events = (await Promise.all(more?.chunks.map(page.unpack) ?? [])).flat();
    if (!isStillWanted()) return;
    const started = events.find(({ event }) => event === "start")?.trace;
    if (started) player.load(started, { label: LABEL, live: true });
    trace ??= started;
    if (trace) player.receive(events);
    Object.assign(asked, { name: more?.name, seen: asked.seen + more?.chunks.length });
    ended = !more || more.ended;
    if (!ended) await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
  if (trace) player.endLive(LABEL);
}
