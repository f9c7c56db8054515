// The lecturer's page: the ready lecture, making an assignment, and marking what comes back.
// An assignment's answers are shown only with its secret, which is in the lecturer's own link and in no student's.
import { addressOf, copyText, homeAddress } from "../bridge/navigation.js";
import { shorten } from "../lib/format.js";
import { range, throttled } from "../lib/tools.js";
import { assignmentOf, isSecret, newSecret, seedOf } from "../questions/codes.js";
import { QuestionBank } from "../questions/dealing.js";
import { markClass } from "../questions/marking.js";
import { button, field, Status } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { download, localFileButton } from "../ui/files.js";
import { keep, kept } from "../ui/memory.js";
import { classResults } from "./class-results.js";
import { keysFile, sheetsFile } from "./sheets.js";

/** @typedef {{secret: string, title: string}} Made */

const MOST_SHEETS = 40;
const FILES = { multiple: true, maxBytes: 2 ** 23 };
const MARKING_MILLISECONDS = 300;
const PRACTICE =
  "This is practice, and not an exam. The questions are dealt and marked in the browser, so a determined student can " +
  "work out the answers from the page's code, or forge a code.";

/** @param {string} title @param {Child[]} content */
const card = (title, ...content) => h("section.card", h("h2", title), content);

/** @param {Made} made */
const markingLink = ({ secret, title }) => ({ teach: secret, title });

/** @param {string} label @param {() => string} address @param {Status} status */
function linkRow(label, address, status) {
  const shown = h("input.address", { type: "text", readonly: true, value: address() });
  const copy = button("Copy", () => copyText(address(), status, label.toLowerCase()), {
    "aria-label": `Copy ${label.toLowerCase()}`,
  });
  return Object.assign(h("div.tools.link-row", field(label, shown), copy), { shown });
}

function overview() {
  /** @type {Made[]} */
  const earlier = kept("assignments", []);
  const title = h("input.wide", { type: "text", maxlength: 80, placeholder: "One call ahead" });
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    const made = { secret: newSecret(), title: title.value.trim() || title.placeholder };
    keep("assignments", [made, ...earlier]);
    location.hash = String(new URLSearchParams(markingLink(made)));
  }
  const links = earlier.map((made) =>
    h(
      "li",
      h("a", { href: `#${new URLSearchParams(markingLink(made))}` }, `${made.title} (${assignmentOf(made.secret)})`),
    ),
  );
  return [
    card(
      "A 20-minute lecture",
      h(
        "p.prose",
        "Ten slides, made of the tour's figures and the recordings: the problem, the three schedules, their masks, a race, two questions for the class, and where it stops paying. It needs only a keyboard or a clicker.",
      ),
      h(
        "div.tools",
        button("Start the lecture", () => location.assign("#lecture=1"), { class: "primary" }),
      ),
    ),
    card(
      "Homework",
      h(
        "p.prose",
        "Give your class a link. Each student answers ten questions on the pictures, and hands in a short code. Paste the codes here to see who understood what. It needs no server and no account.",
      ),
      h("form.tools", { onsubmit }, field("Title", title), h("button.primary", "Make an assignment")),
      h("p.muted", PRACTICE),
      links.length > 0 && [h("h3", "Made in this browser"), h("ul", links)],
    ),
  ];
}

/** @param {Made} made */
function handingOut(made) {
  const status = new Status();
  const site = h("input.address", { type: "text", value: kept("students' site", ""), placeholder: homeAddress() });
  const forStudents = () =>
    addressOf({ assignment: assignmentOf(made.secret), title: made.title }, site.value.trim().split(/[?#]/)[0]);
  const students = linkRow("The students' link", forStudents, status);
  site.addEventListener("input", () => {
    keep("students' site", site.value);
    students.shown.value = forStudents();
  });
  return card(
    `${made.title} (${assignmentOf(made.secret)})`,
    students,
    linkRow("Your link for marking", () => addressOf(markingLink(made)), status),
    h(
      "p.muted",
      "Keep your link, and do not give it out. Without it the codes cannot be marked, and with it anyone can see the answers.",
    ),
    h("div.tools.link-row", field("The students' site, if not this one", site)),
    status.element,
  );
}

/** @param {Made} made @param {QuestionBank} bank */
function onPaper(made, bank) {
  const status = new Status();
  const versions = h("input", { type: "number", required: true, min: 1, max: MOST_SHEETS, value: 1 });
  function sheets() {
    if (!versions.validity.valid) throw new Error(`Versions must be a whole number from 1 to ${MOST_SHEETS}.`);
    const numbers = versions.valueAsNumber === 1 ? [0] : range(versions.valueAsNumber).map((index) => index + 1);
    return { ...made, numbers, bank };
  }
  async function saveSheets() {
    download(
      "sheets.html",
      await sheetsFile(sheets(), (fraction) => status.say("Drawing the sheets…", fraction)),
      "text/html",
    );
    status.say("");
  }
  return card(
    "On paper",
    h(
      "p.prose",
      "One version has the link's own questions, to be copied for all. With more, each numbered version has other questions.",
    ),
    h(
      "div.tools",
      field("Versions", versions),
      button("Save sheets.html", () => status.attempt(saveSheets)),
      button("Save key.html", () => status.attempt(() => download("key.html", keysFile(sheets()), "text/html"))),
    ),
    status.element,
  );
}

/** A `FileReader` also reads the UTF-16 that Excel can save. @param {File} file @returns {Promise<string>} */
function textOf(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsText(file);
  });
}

/** @param {Made} made @param {QuestionBank} bank */
function marking({ secret }, bank) {
  const status = new Status();
  const id = assignmentOf(secret);
  const questions = bank.deal(seedOf(id));
  const results = h("div.stack.class-results");
  const placeholder =
    "Paste the codes here, with whatever text is around them.\nFrom paper, type a line such as Ada Lovelace: ABDCA-CDAB, with a dash for a blank, or Ada Lovelace, sheet 17: ABDCABCDAB";
  const pasted = h("textarea", { rows: 4, "aria-label": "The codes", placeholder, spellcheck: "false" });
  function mark() {
    keep(`codes ${id}`, pasted.value);
    setChildren(results, pasted.value.trim() && classResults(markClass(pasted.value, secret, bank), questions));
  }
  /** @param {File[]} files */
  async function addFiles(files) {
    status.say("");
    for (const file of files) {
      const text = await textOf(file);
      if (text.includes("\0"))
        throw new Error(`${file.name} is not text. Unzip it, or save the form's answers as CSV.`);
      pasted.value = [pasted.value.trimEnd(), text].filter(Boolean).join("\n");
      mark();
    }
  }
  pasted.addEventListener("input", throttled(mark, MARKING_MILLISECONDS));
  const chooser = localFileButton("Open a form's CSV", "A file of codes", FILES, addFiles, (error) =>
    status.fail(error),
  );
  pasted.value = kept(`codes ${id}`, "");
  mark();
  const privacy = h("span.muted", "Nothing leaves this browser. It keeps what is in the box until you empty it.");
  return card(
    "What came back",
    pasted,
    h("div.tools", chooser, privacy),
    status.element,
    results,
    h("p.muted", PRACTICE),
  );
}

/** @param {Page} page @param {URLSearchParams} link */
export async function teaching(page, link) {
  if (page.data.forStudents) throw new Error("This site was written for students, so it has no page for lecturers.");
  const made = { secret: link.get("teach") ?? "", title: shorten(link.get("title") || "Assignment", 80) };
  if (!made.secret) return h("div.stack.homework", overview());
  if (!isSecret(made.secret)) throw new Error("This link for marking is incomplete. Copy the whole of it.");
  const bank = await QuestionBank.load(page);
  const back = h("p", h("a", { href: "#teach" }, "← For lecturers"));
  return h("div.stack.homework", back, h("div.two-cards", handingOut(made), onPaper(made, bank)), marking(made, bank));
}
