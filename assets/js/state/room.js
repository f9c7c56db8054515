// The room is a hosted page's audience. One of them may ask a question in a lecture, and all may watch its race.
import { formFrom, modelNamed, settingsFrom } from "./settings.js";

const POLL_MILLISECONDS = 1500;
const LABEL = "The room's race";

/**
 * Return the settings for a question from the audience. It gets the form's model and settings, unless that model
 * knows only word problems and another knows more.
 * @param {string} prompt
 * @param {import("./settings.js").Form} form
 * @param {import("./settings.js").Choices} choices
 * @returns {RaceSettings}
 */
export function settingsForTheRoom(prompt, form, choices) {
  const chosen = modelNamed(choices, form.model);
  const model = [chosen, ...choices.models].find(({ classroom, anyOrder }) => !classroom && !anyOrder) ?? chosen;
  const fresh = { ...formFrom({}, choices), model: model.name, lanes: model.defaultLanes };
  const asked = { ...(model === chosen ? form : fresh), prompt, history: [] };
  return { ...settingsFrom(asked, choices), only_this_model: true };
}

/**
 * Show the public race in `player`, asking the server for more of it until it ends or is no longer wanted.
 * @param {Pick<Page, "ask" | "unpack">} page
 * @param {Player} player
 * @param {() => boolean} isStillWanted
 */
export async function followTheRoom(page, player, isStillWanted) {
  /** With no name, the server chooses the race. @type {string | undefined} */
  let name;
  let seen = 0;
  let hasStarted = false;
  while (true) {
    /** @type {{name: string, chunks: string[], ended: boolean} | null} */
    const more = await page.ask("public_race", { name, seen }).catch(() => null);
    /** @type {RaceEvent[]} */
    const events = (await Promise.all(more?.chunks.map(page.unpack) ?? [])).flat();
    if (!isStillWanted()) return;
    const start = events.find((event) => event.event === "start");
    if (start) {
      player.load(start.trace, { label: LABEL, live: true });
      hasStarted = true;
    }
    if (hasStarted) player.receive(events);
    if (!more || more.ended) break;
    name = more.name;
    seen += more.chunks.length;
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
  if (hasStarted) player.endLive(LABEL);
}
