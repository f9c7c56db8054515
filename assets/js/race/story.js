// The story tells the selected lane's current call in words, under the picture.
import { iterationAt } from "../trace/iteration.js";
import { narrate } from "../trace/narration.js";
import { h, setQuoted, setText } from "../ui/dom.js";

const MASKS = "An attention mask says which rows of a call may read which.";
const TRIANGLES =
  "This model learnt to read only leftwards, so its drafting rows make triangles. Nemotron's make squares.";

export class Story {
  #narration = h("p.narration");
  #key = h("p.key-line");
  element = h("section.story.card", this.#narration, this.#key);

  /**
   * @param {Player} player
   * @param {boolean} withKey If this is true, the story names its lane and explains the masks.
   */
  draw(player, withKey) {
    const { focus } = player;
    const calls = player.shownCalls(focus);
    const call = withKey ? `${focus.lane.label}, call ${calls}` : `Call ${calls}`;
    setQuoted(this.#narration, calls ? `${call}: ${narrate(iterationAt(focus, calls))}` : "No call has ended yet.");
    this.#key.hidden = !withKey;
    setText(this.#key, `${MASKS} ${focus.trace.model.layout === "adapted" ? TRIANGLES : ""}`);
  }
}
