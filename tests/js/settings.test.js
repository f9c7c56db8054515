// These tests check the way between a link, the form and a race's settings.
import assert from "node:assert/strict";
import { test } from "node:test";
import { formFrom, settingsFrom, switchModel } from "../../assets/js/state/settings.js";

function model(name, maxWidth) {
  const schedule = (name, width) => ({ name, title: name, width, maxWidth });
  const schedules = [schedule("ar", null), schedule("packed", 4)];
  return { name, schedules, dtypes: [], defaultLanes: ["ar", "packed"], examples: { one: `Ask ${name}` } };
}

const choices = {
  models: [model("wide", 32), model("narrow", 8)],
  fewestRows: 4,
  most: { lanes: 8, newTokens: 99, rows: 99, temperature: 9, topK: 99, seed: 99 },
};

test("a link of the first release keeps its widths", () => {
  for (const width of [16, { packed: 16 }]) {
    assert.deepEqual(settingsFrom(formFrom({ width }, choices), choices).schedules, ["ar", "packed:16"]);
  }
});

test("a conversation and several widths survive a link", () => {
  const prompt = ["system", "user", "assistant", "user"].map((role, turn) => ({ role, content: `turn ${turn}` }));
  const linked = { model: "narrow", prompt, schedules: ["packed:2", "packed:8"], temperature: 0.5, seed: 3 };
  const read = settingsFrom(formFrom(linked, choices), choices);
  assert.deepEqual({ ...read, ...linked }, read);
});

test("a bad number names its field", () => {
  assert.throws(() => settingsFrom(formFrom({ max_new_tokens: "many" }, choices), choices), /New tokens must be/);
});

test("changing the model keeps what was typed, and says what could not stay", () => {
  const form = formFrom({ prompt: "Mine", width: 16, seed: 7 }, choices);
  assert.match(switchModel(form, choices, "narrow"), /packed went back to the default width/);
  const { prompt, seed, schedules } = settingsFrom(form, choices);
  assert.deepEqual([prompt, seed, schedules], ["Mine", 7, ["ar", "packed"]]);
});
