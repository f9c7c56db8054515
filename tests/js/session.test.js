// These tests check that what a person typed, chose or removed stays so.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settled } from "node:timers/promises";
import { RACES_KEPT, Session } from "../../assets/js/state/session.js";
import { FakeServer, fakeStore } from "./fake-server.js";

function visit(store = fakeStore()) {
  const server = new FakeServer();
  const session = new Session(server.page, store);
  /** Let every request arrive and every race end. */
  async function finish() {
    do {
      await settled();
      server.onTheirWay.shift()?.();
      server.decode(1000);
    } while (session.racing || server.onTheirWay.length);
    await settled();
    session.player.seekEnd();
  }
  /** Race a prompt, and resolve to the questions that the model was sent. */
  async function ask(prompt) {
    session.editor.type({ prompt });
    session.race();
    await finish();
    const sent = server.requests.at(-1).prompt;
    return Array.isArray(sent) ? sent.filter(({ role }) => role === "user").map(({ content }) => content) : [sent];
  }
  return { session, server, ask, finish };
}

async function inConversation(store) {
  const visitor = visit(store);
  await visitor.ask("One");
  await visitor.session.followUp();
  await visitor.ask("Two");
  return visitor;
}

test("a third question is sent with both earlier exchanges", async () => {
  const { ask } = await inConversation();
  assert.deepEqual(await ask("Three"), ["One", "Two", "Three"]);
});

test("a removed turn stays removed", async () => {
  const { session, ask } = await inConversation();
  session.editor.removeExchange(0);
  assert.equal(session.canFollowUp, false);
  assert.deepEqual(await ask("Three"), ["Two", "Three"]);
});

test("following up keeps a system prompt that was typed since the race", async () => {
  const { session, ask } = visit();
  session.editor.type({ system: "Be brief" });
  await ask("One");
  session.editor.type({ system: "Be kind" });
  await session.followUp();
  assert.equal(session.form.system, "Be kind");
});

test("a new conversation is a conversation", async () => {
  const { session, ask } = await inConversation();
  session.editor.startAfresh();
  assert.deepEqual(await ask("Anew"), ["Anew"]);
  assert.deepEqual(await ask("And then"), ["Anew", "And then"]);
  session.editor.endConversation();
  await ask("Alone");
  assert.deepEqual(await ask("Alone too"), ["Alone too"]);
});

test("Undo brings back only what was replaced, and is gone after the next race", async () => {
  const { session, ask } = visit();
  session.editor.type({ prompt: "Mine" });
  session.editor.useExample("Ask chat");
  session.editor.type({ lanes: ["ar"] });
  session.editor.undo();
  assert.equal(session.form.prompt, "Mine");
  assert.deepEqual(session.form.lanes, ["ar"]);
  session.editor.useExample("Ask chat");
  await ask("Ask chat");
  assert.equal(session.editor.undoable, null);
});

test("a lane that the model cannot run is named, and stays ticked", async () => {
  const { session, ask } = visit();
  session.chooseModel("classroom");
  session.editor.type({ lanes: ["ar", "linear"] });
  session.chooseModel("chat");
  assert.match(session.notice.text, /chat cannot run linear/);
  await ask("One");
  assert.match(session.notice.text, /chat cannot run linear/);
  assert.deepEqual(session.form.lanes, ["ar", "linear"]);
});

test("a host with only a classroom model takes a question from the room", async () => {
  const { session, server, finish } = visit();
  session.editor.choices = { ...session.choices, models: session.choices.models.slice(1) };
  session.askFromTheRoom("Tom has 4 pens.");
  await finish();
  assert.equal(server.requests[0].model, "classroom");
});

test("the form, the thread and the last races outlast a reload, until they are cleared", async () => {
  const store = fakeStore();
  const { session: before } = await inConversation(store);
  before.editor.type({ prompt: "Half a quest", system: "Be brief" });
  const { session } = visit(store);
  await session.open();
  assert.deepEqual(session.form, before.form);
  assert.deepEqual(
    session.ownRaces.map(({ trace }) => trace.prompt),
    ["Two", "One"],
  );
  assert.equal(session.player.trace.prompt, "Two");
  assert.equal(session.canFollowUp, false);
  const again = visit(store);
  await again.session.clear();
  assert.equal(store.form(), null);
  assert.deepEqual(await store.races(), []);
});

test("only the last races are kept", async () => {
  const store = fakeStore();
  const { ask } = visit(store);
  for (let race = 0; race < RACES_KEPT + 2; race++) {
    await ask(`Question ${race}`);
    await new Promise((resolve) => setTimeout(resolve, 2));
  }
  assert.equal((await store.races()).length, RACES_KEPT);
});

test("a full storage loses nothing on the page, and is mentioned", async () => {
  const { session, ask } = visit(fakeStore(true));
  await ask("One");
  assert.equal(session.ownRaces.length, 1);
  assert.match(session.notice.text, /would not store the race/);
});

test("a kept form of another shape, or for a model that is gone, opens with what still holds", () => {
  const store = fakeStore();
  store.keepForm({ model: "retired", prompt: "Mine", lanes: 7, numbers: { seed: "3" } });
  const { session } = visit(store);
  assert.match(session.notice.text, /no longer offers retired/);
  assert.deepEqual(session.settings().schedules, ["ar", "packed"]);
  assert.equal(session.settings().seed, 3);
  assert.equal(session.form.prompt, "Mine");
});

test("an example keeps the conversation, and Undo outlasts a reload", async () => {
  const store = fakeStore();
  const { session } = await inConversation(store);
  session.editor.type({ prompt: "Mine" });
  session.editor.useExample("Ask chat");
  const { session: reloaded } = visit(store);
  assert.equal(reloaded.form.history.length, 4);
  reloaded.editor.undo();
  assert.equal(reloaded.form.prompt, "Mine");
});

test("a reload in mid-race says that the race was lost, and only once", async () => {
  const store = fakeStore();
  const { session, server, ask, finish } = visit(store);
  await ask("One");
  assert.equal(visit(store).session.notice.text, "");
  session.race();
  await settled();
  server.onTheirWay.shift()();
  await settled();
  assert.match(visit(store).session.notice.text, /reloaded in mid-race/);
  assert.equal(visit(store).session.notice.text, "");
  await finish();
});

test("a chosen clock lasts from race to race, and a recording's own clock does not", async () => {
  const { session, server, ask, finish } = visit();
  session.showRecording("regime");
  await finish();
  session.raceThisLive();
  await finish();
  assert.deepEqual(server.requests[0].schedules, ["ar", "linear:31", "quadratic:7", "packed:31"]);
  assert.deepEqual([session.player.origin.own, session.player.clockKey], [true, "paper"]);
  await ask("One");
  assert.equal(session.player.clockKey, "time");
  session.player.setClock("calls");
  await ask("Two");
  assert.equal(session.player.clockKey, "calls");
});

test("the paper's widths go as far as the model drafts, and say where they fall short", () => {
  const { session } = visit();
  session.editor.type({ lanes: ["quadratic", "packed"] });
  session.usePapersWidths();
  assert.deepEqual(session.settings().schedules, ["quadratic:7", "packed:8"]);
  assert.match(session.notice.text, /packed gets 8 for the paper's 31/);
});

test("a stopped race cannot be followed up", async () => {
  const { session, server, finish } = visit();
  session.editor.type({ prompt: "One" });
  session.race();
  while (!session.player.live) {
    await settled();
    server.onTheirWay.shift()?.();
    server.decode(5);
  }
  session.stop();
  await finish();
  assert.deepEqual([session.player.origin.label, session.canFollowUp], ["Stopped", false]);
});
