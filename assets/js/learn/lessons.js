// The guided tour: for each step one idea, one live figure and one thing to try. `{row}` marks a word of the glossary.
import { h } from "../ui/dom.js";
import { byHand } from "./by-hand.js";
import { costOfRows, masksOf, oneTokenAtATime, whenEachWins } from "./figures.js";
import { otherMethods } from "./methods.js";
import { aThirdIn, firstCorrection, firstHole, firstRescue } from "./moments.js";
import { whenItStopsPaying } from "./paying.js";
import { quiz } from "./quiz.js";
import { samplingLesson } from "./sampling.js";
import { learningToDraft } from "./training.js";

/**
 * @typedef {object} Lesson
 * @property {string} name The step is linked to as #lesson=NAME.
 * @property {string} title
 * @property {boolean} [optional]
 * @property {string[]} text
 * @property {string} task
 * @property {(stage: import("./tab.js").Stage) => HTMLElement | Promise<HTMLElement>} figure
 */

/** Return a figure that shows a recorded race, paused. @param {Parameters<import("./tab.js").Stage["race"]>} race @returns {Lesson["figure"]} */
const recorded =
  (...race) =>
  async (stage) =>
    (await stage.race(...race)).element;

/** Hide a figure's lane names, for a step that comes before they are taught. @param {Lesson["figure"]} figure @returns {Lesson["figure"]} */
const unnamed = (figure) => async (stage) => h("div.unnamed", await figure(stage));

/** @type {Lesson[]} */
export const LESSONS = [
  {
    name: "tokens",
    title: "One token at a time",
    text: [
      "A language model writes by predicting the next {token}: a word, or a piece of one. It adds that token to the text, reads the text again, and predicts another.",
      "Each prediction is one {call} of the model. So an answer of 200 tokens takes 200 calls, one after another. That is called plain decoding, and it is why you wait. This tour is about writing the very same answer in fewer calls.",
    ],
    task: "Call the model a few times. Each box is one token.",
    figure: oneTokenAtATime,
  },
  {
    name: "rows",
    title: "Calls are dear, rows are cheap",
    text: [
      "One call can work on several positions of the text at once, and predict the next token at each. Each position in a call is a {row}.",
      "A large model is billions of numbers, and most of a call is spent fetching them from memory. On a GPU, the kind of chip that runs large models, a few dozen rows then cost hardly more than a few. Only beyond that do rows begin to tell.",
    ],
    task: "Move the slider. Up to about how many rows is the line flat?",
    figure: costOfRows,
  },
  {
    name: "check",
    title: "Guess, then check",
    text: [
      "Suppose that we had a guess at the next few tokens: a {draft}. One call says what the model itself would have written at every one of those positions, and at the one after, supposing each time that the guesses before it are right. In this role the model is the {verifier}.",
      "Guesses are accepted from the left, up to the first that differs. There the verifier's own token goes in, as a {correction}, and the rest is thrown away, since it follows a wrong guess. If every guess is right, that one further token is a {bonus}. Either way, the text is exactly what plain decoding would write.",
      "Here a tiny model called “classroom” is solving a word problem. In the picture, each column is one position, and calls go down the page. One call makes the guesses, on the line “Proposal”, and the next call checks them, on the line “Draft”. Such a round is an {iteration}.",
    ],
    task: "The last iteration here ends in a correction. Step forward, with the buttons or → and ←, until one ends in a bonus.",
    figure: unnamed(recorded("small", ["picture", "answer"], { only: ["linear"], atCall: firstCorrection })),
  },
  {
    name: "self",
    title: "The model guesses for itself",
    text: [
      "Where does the draft come from? Some models can fill in several blank positions (▢) in one call: quickly, but less surely. In this role the model is the {drafter}. One model that both drafts and verifies is self-speculative, or {SS}.",
      "What sets the role is the {attention mask}: a table of which rows may read which. Every row reads the earlier text, the grey band. Drafting rows also all read each other, which makes a square. A verifier's row reads only itself and the rows before it, which makes a triangle.",
      "The square needs a model that was trained to read in both directions, as the paper's were. The Race tab's usual model reads only leftwards, so there the drafting rows make a triangle too.",
      "Here the text ends with “cat”, and the four guesses are “sat on a warm”. Each verifier's row predicts the token after it: the row “cat” checks “sat”, and the row “warm” gives the bonus. So four guesses take five rows.",
    ],
    task: "Point at or tap a row of each table. When checking, can “sat” read “on”?",
    figure: masksOf(["linear"], { named: false }),
  },
  {
    name: "linear",
    title: "Linear-SS wastes every other call",
    text: [
      "The simplest {schedule}, or rule for what each call does, is Linear-SS: one call drafts, the next checks, and so on. It already beats plain decoding.",
      "But a drafting call adds nothing to the text. It cannot start any sooner, either: the new draft must follow on from wherever the check stops, and that is known only afterwards.",
    ],
    task: "Every second call adds no token, and is a ○ on the track. Press play, and watch it stall before every brick.",
    figure: recorded("small", ["picture", "masks", "track"], {
      only: ["ar", "linear"],
      focus: "linear",
      atCall: aThirdIn,
      speed: "call",
    }),
  },
  {
    name: "quadratic",
    title: "Quadratic-SS pays in rows",
    text: [
      "Quadratic-SS does not wait to learn where the check stops. In the same call it drafts for every possibility: one branch for “if no guess passes”, one for “if 1 passes”, and so on. Then it keeps the branch that fits. No call is wasted.",
      "The price is rows. Call the number of tokens in a draft its width, {W}. There are about W branches of about W rows each, and that soon leaves the flat part of the cost.",
    ],
    task: "Raise W from 4 to 15. Linear-SS's calls grow to 16 rows. What do Quadratic-SS's grow to, and what did so many cost in step 2? (The pictures shrink to fit.)",
    figure: masksOf(["linear", "quadratic"], { withWidth: true }),
  },
  {
    name: "packed",
    title: "Packed-SS pays in staleness",
    text: [
      "Packed-SS also checks and drafts in one call, but it drafts only once, from the text as it stood before the call. That is drafting one call ahead, and it takes only about 2 × W rows.",
      "So a call holds two different guesses, which start at the same position: the draft, from the call before, and this call's new proposal of W tokens.",
      "The call adds some tokens to the text. The proposal's guesses for those positions are no longer needed, and what is left of it becomes the next draft. That draft is stale: it was guessed without seeing the newest tokens, so it is wrong more often. If nothing is left, the next call adds just one token, and refills the draft.",
    ],
    task: "Follow the arrows: the leftover falls into the next call. Then change draft token 2 to “on”: more is accepted, so less is left. The proposal never changes, because its rows read none of the verifier's. (Padding only keeps all calls one size.)",
    figure: byHand,
  },
  {
    name: "quiz",
    title: "Your turn",
    text: [
      "Each picture is from a real race. Choose one of the four letters, on the picture or under it.",
      "Remember what falls into the next call: the part of a proposal that lies beyond the tokens which were just added.",
    ],
    task: "Get eight of ten right.",
    figure: quiz,
  },
  {
    name: "wins",
    title: "When each wins",
    text: [
      "Speed is the tokens that a call wins, divided by the time that it takes. The GPU of step 2 is an A100, on which about 64 rows are nearly free. There, with good guesses, Packed-SS wins: it wastes no call, and can afford long drafts where Quadratic-SS cannot.",
      "On an ordinary processor every row costs time. Packed-SS's calls have up to twice the rows of Linear-SS's, so it can save calls and still lose. With poor guesses it can lose even to plain decoding, because its extra rows then buy nothing.",
      "And when drafts are short, little of a proposal is left over, while Quadratic-SS's branches are few and fresh.",
    ],
    task: "Try the three situations. In each, compare the calls that a schedule made with the time that they took.",
    figure: whenEachWins,
  },
  {
    name: "exact",
    title: "An old draft costs speed, never correctness",
    text: [
      "So far the model always took its likeliest token. Then any draft is safe, however stale: only tokens that the verifier would have written get in.",
      "Often a model instead draws each token at random, which is called sampling. Exact then means that every word keeps its chance. Say the verifier gives a word the chance {p}, and the drafter drew it with chance {q}. The word passes with chance p ÷ q, or always if p is the larger. If it fails, a replacement is drawn from the words whose q fell short of p.",
      "Here 55% of guesses fail. The q of “tea” is 40 points short and that of “coffee” 15, so they share the failures 40 to 15. “Tea” gets 10% by passing and 40% by replacing: 50%, which is its p. This needs the q that the word was really drawn with, so Packed-SS stores q with the draft, and ignores the newer q of this call's proposal.",
      "That is the whole idea. Rows are cheap, so check many guesses in one call; guess again in the same call; and let the verifier keep the text exact.",
    ],
    task: "The “Right” bars sit on p, give or take a point or two of luck, and the “Wrong” bars miss it. Make the draft fresher: what changes is how often it passes.",
    figure: samplingLesson,
  },
  {
    name: "training",
    title: "How does a model learn to fill masks?",
    optional: true,
    text: [
      "Take an answer that the model wrote by itself, and hide a few tokens behind blanks (▢). Each blank is a {mask}. The model guesses what each one hides, and since we hid them, we know.",
      "The {loss} is large when the right tokens got little probability. One training step nudges the weights so that the loss falls a little, and the next step hides other tokens. Nobody has to label anything.",
      "Here only a small add-on is trained, and only the masks' rows use it. The verifier never changes, so nor does the answer. All that a better drafter buys is fewer calls.",
      "Masks guess side by side, so neighbours often choose the same word. Our drafters therefore end in a {sequential head}: a tiny network that settles the guesses one after another, each knowing the last. The paper's models have none.",
    ],
    task: "Slide from no training to the last step. How many steps does it need to get every mask right? What happens to the calls?",
    figure: learningToDraft,
  },
  {
    name: "methods",
    title: "What else is there?",
    optional: true,
    text: [
      "Every kind of speculative decoding guesses some tokens and checks them in one call. They differ in three things: who guesses, what a guess costs, and what must be trained first.",
      "The oldest uses a {draft model}: a smaller model that writes a few tokens by itself, a small call for each. Lookup only copies earlier text. Medusa and EAGLE train a small extra part of the model. Self-speculation uses the whole model, on a few more rows.",
    ],
    task: "Choose each method. Which needs no training at all? Count the small bricks under the draft model's lane: why are they not free?",
    figure: otherMethods,
  },
  {
    name: "paying",
    title: "When does it stop paying?",
    optional: true,
    text: [
      "Rows are cheap only while the chip is waiting for the weights to arrive. A server writes many answers at once, in a {batch}, and they share one reading of the weights. A large batch already keeps the chip busy. Then every row costs its full price, and a rejected guess is pure waste.",
      "A long {context} changes that. Each answer has its own {cache} of the text before it, and every call must read it all. The chip is waiting again, and all the rows of one answer share that reading. So guessing pays once more.",
    ],
    task: "Raise the batch to 256, where no lane pays. Now raise the context until one does again. Does that still fit in memory?",
    figure: whenItStopsPaying,
  },
  {
    name: "any-order",
    title: "Checking in any order",
    optional: true,
    text: [
      "Left to right, one hard token blocks all the easy ones behind it. Some models can predict any position from any others. They can check the guesses that the drafter was surest of first, and leave holes (▢) for a later call to fill in.",
      "Each token then depends on different neighbours, so the answer can differ from the left-to-right one. In the paper, this order was faster and less accurate.",
    ],
    task: "Guesses have passed beyond a hole. Read the line “check order” to see why the hole had to wait, then step forward until it is filled in.",
    figure: recorded("any-order", ["picture", "answer"], { only: ["packed"], atCall: firstHole }),
  },
  {
    name: "tree",
    title: "Our extension: Packed-Tree",
    optional: true,
    text: [
      "By the time that a stale draft is checked, the tokens that it missed are known, and using them is nearly free. Between calls, Packed-Tree runs the drafter's {sequential head} again, now from the verified tokens. The head weighs the stored guesses against what followed the same words earlier in the text.",
      "Where it is unsure it checks more than one guess for a position, so its draft is a small {tree}. The verifier follows whichever path it agrees with, so the text is still exact. This is not in the paper. It sends a row only where that should pay. Where rows are cheap, the same call also drafts ahead with masks, as in Packed-SS. On a laptop's processor it mostly relies on the head alone, and is our fastest schedule for this model.",
    ],
    task: "Each box of the tree is one row of the call, joined to the guess that it follows. The thick edges are the path that the verifier took. Point at or tap a guess to see where it came from.",
    figure: recorded("everyday", ["picture", "masks"], { only: ["tree"], atCall: firstRescue }),
  },
];
