// Figure 2 by hand: the learner edits a draft, then predicts an iteration. The server runs the real Packed-SS.
import { button, choice, h, setChildren } from "./dom.js";
import { gridView, legend } from "./grid.js";
import { Status } from "./job.js";
import { algorithm, narrate } from "./narration.js";
import { explained } from "./words.js";

const FIGURE_2 = ["sat", "in", "a"];
const QUESTIONS = [["sat", "on", "red"], ["ran", "on", "a"], ["sat", "on", "a"], ["sat"], ["sat", "to", "a"]];
const sourceOf = ({ step, vocabulary }) => ({ step, vocabulary, schedule: "packed" });

async function editor(server, status) {
  const draft = [...FIGURE_2];
  const [grid, story] = [gridView("Your iteration"), h("div")];
  let asked = 0;
  async function run() {
    const mine = ++asked;
    const answer = await server.by_hand({ draft: draft.slice(0, draft.includes("") ? draft.indexOf("") : undefined) });
    if (mine === asked) {
      grid.show(sourceOf(answer));
      setChildren(story, h("p.narration", { "aria-live": "polite" }, narrate(sourceOf(answer))), algorithm(sourceOf(answer), false));
    }
    return answer;
  }
  const { words } = await run();
  const choices = [["", "(none)"], ...words.toSorted().map((word) => [word, word])];
  const pickers = draft.map((word, i) => choice(`Draft token ${i + 1}`, choices, word, (chosen) => {
    draft[i] = chosen;
    run().catch((error) => status.fail(error.message));
  }));
  return h("section.card.inspector", {},
    h("div.tools", {}, h("span.badge", {}, "Toy model"), h("span", {}, "Verified so far: “The cat”."), pickers), grid.element, legend(), story);
}

async function quiz(server, status) {
  const body = h("div.stack");
  async function pose(number) {
    const answer = await server.by_hand({ draft: QUESTIONS[number % QUESTIONS.length] });
    const { step, vocabulary } = answer;
    const spelled = (cells) => cells.map((cell) => vocabulary[cell.id].trim()).join(", ");
    const truth = { "Accepted, h": step.accepted, "Advance, A": step.emitted.length, "Tokens in the next draft": step.kept.length };
    const options = [["", "?"], ...[0, 1, 2, 3, 4].map((value) => [String(value), String(value)])];
    const pickers = Object.keys(truth).map((label) => choice(label, options, "", () => {}));
    const [result, grid] = [h("p.narration", { role: "status" }), gridView("The answer")];
    function check() {
      if (pickers.some(({ input }) => !input.value)) return result.replaceChildren("Choose all three numbers first.");
      const wrong = Object.entries(truth).filter(([, value], i) => Number(pickers[i].input.value) !== value);
      const corrections = wrong.map(([label, value]) => `${label}: ${value}.`).join(" ");
      grid.show(sourceOf(answer));
      return result.replaceChildren(h("b", {}, wrong.length ? `✗ Not quite. ${corrections} ` : "✓ Right. "), narrate(sourceOf(answer)));
    }
    setChildren(body,
      h("dl.givens", {}, [["Old draft {D}", step.draft], ["Verifier {v}", step.verifier], ["Proposal {Z}", step.branches[0].cells]]
        .map(([label, cells]) => [h("dt", {}, explained(label)), h("dd", {}, spelled(cells))])),
      h("div.tools", {}, pickers, button("Check", check, { class: "primary" }),
        button("Another", () => pose(number + 1).catch((error) => status.fail(error.message)))),
      result, grid.element);
  }
  await pose(0);
  return h("section.card.inspector", {}, h("h3", {}, "Now predict one"), body);
}

export async function byHand({ server }) {
  const status = new Status();
  return h("div.stack", {}, status.element, await Promise.all([editor(server, status), quiz(server, status)]));
}
