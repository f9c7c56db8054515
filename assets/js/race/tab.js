// The Race tab. Its controls call the session's actions, and it draws whatever the session then holds.
import { copyLink, followTabs, forgetLink, linked, links, openTab, raceTab } from "../bridge/navigation.js";
import { shorten } from "../lib/format.js";
import { PAPERS_REGIME, Session } from "../state/session.js";
import { linkedCost } from "../trace/cost-model.js";
import { agree } from "../trace/lane-index.js";
import { button, item, menu, Status } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { downloadPage, fileButton } from "../ui/files.js";
import { keptWork } from "../ui/memory.js";
import { showModelInput } from "./conversation.js";
import { exportItems } from "./exports.js";
import { RaceForm } from "./form.js";
import { Lecture } from "./lecture.js";
import { RecordingsBar } from "./recordings.js";
import { CLOCKS } from "./transport.js";
import { RaceView } from "./view.js";

const STATUS_POLL_MILLISECONDS = 700;

/** @param {Page} page @param {Session} session */
function shareMenu(page, session) {
  const { player, notice } = session;
  const kinds = { accept: ".json,.gz", maxBytes: page.data.maxFileBytes };
  const fail = (/** @type {unknown} */ error) => notice.fail(error);

  async function saveHtml() {
    const exported = { ...player.trace, opens_on: { clock: player.clockKey, custom: player.projected } };
    downloadPage("race.html", await page.ask("page_shell", { kind: "race" }), exported);
  }
  const link = () =>
    copyLink({ race: JSON.stringify(session.settings()) }, notice, "the prompt and settings that are typed above");
  function linkToCall() {
    const { origin, focus, clockKey: clock, projected } = player;
    if (!origin.recording)
      throw new Error("Only a recording has an address. Use “Save JSON” or “Export HTML” to share this race.");
    const call = String(player.shownCalls(focus));
    const cost = clock === "custom" && { cost: JSON.stringify(projected) };
    const where = { recording: origin.recording, lane: focus.lane.key, call, clock, ...cost };
    return copyLink(where, notice, `call ${call} of ${focus.lane.label}`);
  }
  return menu(
    "Share",
    !page.data.noModelNotice && item("Copy link", () => notice.attempt(link)),
    item("Link to this call", () => notice.attempt(linkToCall), "Of a recording"),
    fileButton("Open a saved race", "Open a race", kinds, ([file]) => session.showSaved(file), fail, item),
    item("Export HTML", () => notice.attempt(saveHtml)),
    exportItems(player, notice),
  );
}

/** @param {Session} session @param {URLSearchParams} link */
function showLinkedRecording(session, link) {
  const name = link.get("recording") ?? "";
  if (!Object.hasOwn(session.page.data.gallery, name)) {
    session.notice.fail(`There is no recording “${shorten(name, 40)}” here. Choose one under Examples.`);
    return;
  }
  const call = Number.parseInt(link.get("call") ?? "", 10);
  const clock = /** @type {ClockKey} */ (Object.keys(CLOCKS).find((key) => key === link.get("clock")));
  const cost = linkedCost(link.get("cost") ?? "");
  if (link.has("cost") && !cost) return session.notice.fail("This link is incomplete. Copy the whole of it.");
  const at = call >= 0 ? { atCall: () => call } : {};
  session.showRecording(name, {
    focus: link.get("lane") ?? undefined,
    projected: cost,
    ...at,
    ...(clock && { clock }),
  });
}

/** @param {Session} session */
function followLink(session) {
  const link = linked();
  if (link.has("recording")) showLinkedRecording(session, link);
  if (!link.has("race")) return;
  if (session.page.data.noModelNotice)
    return session.notice.say("This link asks for a new race, and these are recordings.");
  // From now on the form is what counts. A reload must not put the link's settings back over later changes.
  forgetLink();
  try {
    const settings = JSON.parse(link.get("race") ?? "");
    session.fill(settings);
    const { model } = session.form;
    const absent = settings.model && settings.model !== model;
    const swap = absent
      ? `This host does not offer ${shorten(String(settings.model), 40)}, so ${model} is chosen instead. `
      : "";
    if (!session.racing)
      session.notice.say(`${swap}The link's prompt and settings are filled in. Press Race to run them.`);
  } catch {
    session.notice.fail("This link is incomplete. Copy the whole of it.");
  }
}

/** Say whether the default model is still loading, or has failed to. @param {Page} page @param {Session} session @param {Status} status */
async function watchDefaultModel(page, session, status) {
  /** @type {ModelStatus} */
  const model = await page.ask("model_status").catch(() => ({ state: "loading" }));
  const reportsForItself = session.racing || session.ownRaces.length > 0;
  if (reportsForItself || model.state === "ready") {
    status.say("");
  } else if (model.state === "loading") {
    // With no text the server did not answer, which the banner says, so it is only asked again.
    status.say(model.text ? `${model.text}. A recording plays meanwhile.` : "", model.fraction);
    setTimeout(() => watchDefaultModel(page, session, status), STATUS_POLL_MILLISECONDS);
  } else {
    const standIn = model.state === "failed" && model.standIn;
    status.fail(`${model.text}${standIn ? ` Races will run on ${standIn} instead.` : ""}`);
    if (standIn && session.form.model === session.choices.models[0].name) session.chooseModel(standIn);
  }
}

/** @param {Page} page */
export function start(page) {
  links.home = page.data.home ?? "";
  const session = new Session(page, keptWork);
  const { player } = session;
  const view = new RaceView(player);
  const form = page.data.noModelNotice ? new RecordingsBar(session) : new RaceForm(session);
  const lecture = new Lecture(session, view);
  const status = new Status();
  const hostStatus = new Status();
  const watch = button("Watch the room's race", () => session.watchTheRoom());
  const leave = button("Leave the queue", () => session.stop());
  const queueTools = h("span.tools", watch, leave);
  status.element.append(queueTools);
  const followUp = button("Follow up", () =>
    session.followUp().then(() => form instanceof RaceForm && form.prompt.focus()),
  );

  view.transport.options.panel.append(
    item("Lecture", () => lecture.enter(), "One scene at a time, in large type"),
    item("The 20-minute lesson", () => location.assign("#lecture=1"), "Ten ready slides, with two questions"),
    item("Model input", () => player.trace && showModelInput(player.trace, page.root), "What the model was given"),
  );
  view.transport.element.append(shareMenu(page, session));
  view.answerTools.append(followUp);
  const raceLive = button("Race this live", () => session.raceThisLive());
  view.about.append(raceLive);
  view.verdict.otherRegime = button("Watch a race with cheap rows", () => {
    scrollTo(0, 0);
    session.showRecording(PAPERS_REGIME);
  });
  const notices = page.data.notices.map((/** @type {string} */ text) => h("p.status.error", text));
  page.root.append(
    form.element,
    lecture.element,
    ...notices,
    hostStatus.element,
    status.element,
    view.element,
    lecture.masks.element,
  );
  Object.assign(page.root, { view });

  let lastShown = player.trace;
  view.onDraw = () => {
    const hasModel = !page.data.noModelNotice;
    followUp.hidden = !(hasModel && player.origin.own && session.canFollowUp);
    raceLive.hidden = !(hasModel && session.canRaceThisLive);
    if (!followUp.hidden) setText(followUp, agree(player.lanes) ? "Follow up" : `Follow up ${player.focus.lane.label}`);
    // A reload must not bring a linked recording back in place of a later race.
    const linkedName = player.trace === lastShown ? null : linked().get("recording");
    if (linkedName && linkedName !== player.origin.recording) forgetLink();
    lastShown = player.trace;
    lecture.draw();
  };
  session.onChange = () => {
    form.draw();
    view.onDraw();
    status.show(session.notice);
    queueTools.hidden = !session.jobs.place;
    watch.hidden = !session.jobs.place?.canWatch;
    if (session.racing) hostStatus.say("");
  };
  session.onChange();

  raceTab.settings = () => session.settings();
  raceTab.isRaw = () => session.form.raw;
  raceTab.run = (settings) => {
    openTab("race");
    session.replay(settings);
  };
  raceTab.ownRace = () => (player.origin.own && !player.live ? player.trace : null);
  raceTab.replayAt = async (cost, recording) => {
    openTab("race");
    if (recording) await session.showRecording(recording);
    player.replayAt(cost);
  };
  addEventListener("hashchange", () => followLink(session));
  session.open();
  followLink(session);
  followTabs();
  watchDefaultModel(page, session, hostStatus);
}
