// These tests take a seeded random walk over all that a visitor can do in the Race tab. After each action, the views
// must agree.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settled } from "node:timers/promises";
import { Session } from "../../assets/js/state/session.js";
import { shownAnswer, shownCaption, shownLanes, shownPicture, shownWords } from "../../assets/js/state/shown.js";
import { sentTurns } from "../../assets/js/state/thread.js";
import { lastCall } from "../../assets/js/trace/stairs.js";
import { seeded } from "./dice.js";
import { FakeServer, fakeStore } from "./fake-server.js";
import { gallery, recording } from "./recordings.js";

const SEEDS = 8;
const STEPS = 1000;
const RECORDED_PROMPTS = Object.keys(gallery).map((name) => recording(name).prompt);

/** Return each action as [how often it is taken, its name, its function]. */
function actionsOf(session, server, { random, pick }, letTimePass) {
  const { player } = session;
  const press = () => (session.racing ? session.stop() : session.race());
  const arrive = () => server.onTheirWay.splice(Math.floor(random() * server.onTheirWay.length), 1)[0]?.();
  return [
    [24, "a request arrives", arrive],
    [20, "the server decodes", () => server.decode(pick([1, 10, 200]))],
    [0.3, "the connection drops", () => server.dropTheConnection()],
    [6, "time passes", () => letTimePass(pick([40, 1000]))],
    [3, "race", () => session.racing || session.race()],
    [0.5, "Enter during a race", () => session.race()],
    [0.5, "stop", () => session.stop()],
    [1, "double click", () => [press(), press()]],
    [2, "step forward", () => player.step(1)],
    [1, "step back", () => player.step(-1)],
    [3, "scrub", () => player.seek(random() * 1.1 * player.horizon)],
    [1, "go to the end", () => player.seekEnd()],
    [2, "play or pause", () => player.toggle()],
    [1, "click a word", () => player.compareAt(Math.floor(random() * player.focus.tokens.length))],
    [0.5, "compare here", () => player.compareHere()],
    [0.3, "race this live", () => session.canRaceThisLive && session.raceThisLive()],
    [1, "change the clock", () => player.setClock(pick(["time", "calls", "paper"]))],
    [2, "pick a lane", () => player.select(pick(player.lanes))],
    [1, "open the large mask", () => player.focus.calls.length && player.open(player.focus, 2)],
    [1, "close the large mask", () => player.close()],
    [5, "type", () => session.editor.type({ prompt: pick([" ", ...Array(6).fill(`Question ${random()}`)]) })],
    [3, "follow up", () => session.canFollowUp && session.followUp()],
    [0.3, "remove an exchange", () => session.editor.removeExchange(0)],
    [0.3, "start afresh", () => session.editor.startAfresh()],
    [0.3, "undo", () => session.editor.undo()],
    [0.5, "change the model", () => session.chooseModel(pick(["chat", "chat", "chat", "classroom"]))],
    [0.7, "open a recording", () => session.showRecording(pick(Object.keys(gallery)))],
    [0.4, "open a saved race", () => session.showSaved({ name: pick(["code", "junk"]) })],
    [0.4, "open an own race", () => session.ownRaces.length && session.showOwn(pick(session.ownRaces))],
    [0.4, "watch the room", () => !player.live && session.watchTheRoom()],
    [0.4, "lecture", () => session.enterLecture()],
    [0.4, "go Back", () => session.showScene(null)],
  ];
}

function checkTheViews(player) {
  assert.ok(player.moment >= 0 && player.moment <= player.horizon, "the playhead is on the track");
  assert.ok(player.focus);
  const shown = shownLanes(player);
  for (const { standing } of shown) {
    const { lane } = standing.index;
    // The tokens are counted from the trace itself, and not through the index that the views use.
    let left = standing.calls;
    const done = lane.steps.filter((step) => {
      left -= step.calls.length;
      return left >= 0;
    });
    const written = done.flatMap(({ emitted }) => emitted).filter(({ position }) => position < done.at(-1).end);
    const ends = lane.steps.flatMap(({ calls }) => calls.map(({ seconds }) => seconds));
    if (player.clock === "time") assert.equal(standing.calls, ends.filter((end) => end <= player.moment).length);
    if (player.clock === "calls" && !lane.draft_calls)
      assert.equal(standing.calls, Math.min(ends.length, Math.floor(player.moment)));
    assert.equal(standing.tokens, written.length);
    if (standing.calls && !standing.index.stepEnds.includes(standing.calls)) continue;
    const answer = shownAnswer(standing.index, standing.calls).filter(Boolean);
    const inOrder = written.toSorted((a, b) => a.position - b.position);
    assert.equal(answer.map(({ id }) => id).join(), inOrder.map(({ id }) => id).join());
  }
  for (const { index, iterations } of shownPicture(player).bands) {
    if (player.word === null) assert.equal(lastCall(iterations), player.callsOf(index), "it follows the playhead");
    else if (index.tokens[player.word])
      assert.ok(iterations.at(-1).step.emitted.some(({ position }) => position === player.word));
  }
  assert.equal(shownCaption(player).state.startsWith("Comparing"), player.word !== null, "a comparison is named");
  assert.ok(player.word === null || !player.playing);
  const { badge, headline, reason } = shownWords(player, shown);
  assert.ok(headline && (reason || player.lanes.length === 1), `“${headline}” gives its reason`);
  assert.equal(badge.startsWith("Live"), player.live && player.origin.own);
  assert.doesNotMatch(headline + reason, /undefined|NaN/);
  const winner = shown.find(({ standing }) => headline.startsWith(`${standing.label} wins`))?.standing;
  if (winner) assert.equal(winner.calls, winner.index.calls.length, "a winner is home");
}

function checkTheStatus(session, server) {
  const { racing, notice, player } = session;
  if (!server.onTheirWay.length)
    assert.equal(server.running, Number(racing), "the server races only if the page says so");
  if (!server.onTheirWay.length && player.live && player.origin.own) assert.ok(racing, "only a running race is live");
  if (racing) assert.doesNotMatch(notice.text, /stopped/i);
  else assert.equal(notice.fraction, undefined, `nothing runs, yet it says “${notice.text}”`);
}

const typedIn = (form) => [form?.prompt, ...(form?.history ?? []).map(({ content }) => content)];

for (let seed = 0; seed < SEEDS; seed++) {
  test(`walk ${seed}: the views agree, the server runs what the page says, and nothing typed is lost`, async (t) => {
    let now = 0;
    t.mock.timers.enable({ apis: ["setTimeout", "setInterval"] });
    t.mock.method(performance, "now", () => now);
    const letTimePass = (milliseconds) => {
      now += milliseconds;
      t.mock.timers.tick(milliseconds);
    };
    const server = new FakeServer();
    const session = new Session(server.page, fakeStore());
    const dice = seeded(seed);
    const actions = actionsOf(session, server, dice, letTimePass).flatMap((action) =>
      Array(Math.round(10 * action[0])).fill(action),
    );
    session.open();
    await settled();
    server.onTheirWay.pop()();
    await settled();

    const taken = [];
    const threads = new Set();
    for (let step = 0; step < STEPS; step++) {
      const [, name, act] = dice.pick(actions);
      const { form, model } = session;
      const { player } = session;
      const { moment, atEnd, live } = player;
      threads.add(JSON.stringify([...sentTurns(form, model).map(({ content }) => content), form.prompt]));
      taken.push(name);
      act();
      await settled();
      try {
        checkTheViews(session.player);
        checkTheStatus(session, server);
        if (name === "step forward") assert.ok(player.moment > moment || ((atEnd || live) && player.moment === moment));
        if (name === "step back") assert.ok(player.moment <= moment);
        if (name === "open the large mask" && !live) assert.equal(player.callsOf(player.focus), player.openCall);
        if (name === "click a word" && !live)
          assert.equal(player.callsOf(player.focus), player.shownCalls(player.focus));
        if (name !== "type" && form.prompt.startsWith("Question"))
          assert.ok(
            [...typedIn(session.form), ...typedIn(session.editor.undoable)].includes(form.prompt),
            "typing is kept",
          );
      } catch (error) {
        throw new Error(`${error.message}\nStep ${step}, after: ${taken.slice(-12).join("; ")}`, { cause: error });
      }
    }
    for (const { prompt } of server.requests) {
      const sent = Array.isArray(prompt) ? prompt.map(({ content }) => content) : [prompt];
      assert.ok(
        threads.has(JSON.stringify(sent)) || RECORDED_PROMPTS.includes(prompt),
        "what is sent was on the screen",
      );
    }
    assert.ok(server.requests.length > 10 && session.ownRaces.length > 0);
  });
}

test("a race fails aloud when one chunk cannot be read, and does not go on with a gap", async (context) => {
  const server = new FakeServer();
  const reported = context.mock.method(globalThis, "reportError", () => {});
  let chunks = 0;
  server.page.unpack = async (chunk) => (++chunks === 2 ? Promise.reject(new Error("unreadable")) : chunk);
  const session = new Session(server.page, fakeStore());
  const failures = [];
  session.jobs.status.fail = (text) => failures.push(text);
  session.editor.type({ prompt: "One" });
  session.race();
  while (session.racing) {
    await settled();
    server.onTheirWay.shift()?.();
    server.decode(3);
  }
  assert.equal(reported.mock.callCount(), 1);
  assert.match(failures.join(), /could not read part/);
  assert.equal(session.player.origin.label, "Stopped");
});
