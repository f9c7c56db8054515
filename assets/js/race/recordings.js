// These are the menu of recorded races, and the row that stands in for the form where there is no model.
import { PAPERS_REGIME } from "../state/session.js";
import { button, item, menu } from "../ui/controls.js";
import { h } from "../ui/dom.js";

/** @param {Session} session */
export function recordingItems(session) {
  /** @type {[string, {title: string, about: string}][]} */
  const recordings = Object.entries(session.page.data.gallery);
  return recordings.map(([name, { title, about }]) => item(title, () => session.showRecording(name), about));
}

/** Make the button that shows the recording at the paper's own widths, on its A100's clock. @param {Session} session */
export function regimeButton(session) {
  const { title, about } = session.page.data.gallery[PAPERS_REGIME];
  return button(title, () => session.showRecording(PAPERS_REGIME), { title: about });
}

/** Make a link to the app that has a model, if this page has none and knows of one. @param {Pick<Page, "data">} page */
export function liveAppLink({ data: { liveUrl } }) {
  return liveUrl && h("a", { href: liveUrl, rel: "noopener" }, "Open the live app");
}

export class RecordingsBar {
  /** @param {Session} session */
  constructor(session) {
    const { page } = session;
    const note = h("p.muted", "These races are recordings. ", page.data.noModelNotice, " ", liveAppLink(page));
    this.element = h(
      "div.ask",
      h("div.ask-row.recordings", note, regimeButton(session), menu("Examples", recordingItems(session))),
    );
  }

  /** Nothing in this row changes, but the tab draws it as it would draw the form. */
  draw() {}
}
