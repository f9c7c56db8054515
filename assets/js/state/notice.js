// A notice is what a line of status says: what is happening, or what went wrong.
import { listed, shorten } from "../lib/format.js";

const MOST_UNKNOWN_WORDS = 8;

export class Notice {
  text = "";
  /**
   * A number fills a progress bar that far, null shows a bar of unknown length, and undefined shows none.
   * @type {number | null | undefined}
   */
  fraction;
  isError = false;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
  }

  /** @param {string} text @param {number | null} [fraction] */
  say(text, fraction, isError = false) {
    Object.assign(this, { text, fraction, isError });
    this.onChange();
  }

  /** @param {unknown} cause This is an error, or its message. */
  fail(cause) {
    this.say(cause instanceof Error ? cause.message : String(cause), undefined, true);
  }

  /** Clear any earlier error, run `action`, and show the error if it throws one. @param {() => unknown} action */
  async attempt(action) {
    if (this.isError) this.say("");
    try {
      await action();
    } catch (error) {
      this.fail(error);
    }
  }
}

/** Return a warning about a prompt's words that are not in a classroom model's vocabulary. @param {string[]} words */
export function unknownWordsNotice(words) {
  const shown = words.slice(0, MOST_UNKNOWN_WORDS).map((word) => `“${shorten(word, 20)}”`);
  const all = listed(words.length > shown.length ? [...shown, "more"] : shown);
  return `This model does not know ${all}, so its answer may be nonsense. Try “New problem” under Examples.`;
}
