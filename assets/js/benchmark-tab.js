// The Benchmark tab: a live run, saved results, and the paper's figures.
import { button, choice, h, setChildren } from "./dom.js";
import { download, downloadPage, openButton } from "./files.js";
import { followJobs, Status } from "./job.js";
import { ask } from "./navigation.js";
import { disposePlotsIn } from "./plot.js";
import { measuredView, paperView } from "./results-view.js";
import { shorten, TITLES } from "./words.js";

function replayControl({ prompts, settings, summary }) {
  const lanes = summary.filter((row) => row.recommended && Object.hasOwn(TITLES, row.schedule));
  const picker = choice("Prompt", prompts.map(({ index, prompt }, i) => [String(i), `${index + 1}. ${shorten(prompt.replace(/\s+/g, " "), 70)}`]), "0", () => {});
  return [picker, button("Replay as a race", () => {
    const { prompt, seed } = prompts[picker.input.value];
    const width = Object.fromEntries(lanes.filter((row) => row.width).map((row) => [row.schedule, row.width]));
    ask("race", { ...settings, prompt, seed, width, schedules: lanes.map((row) => row.schedule) });
  })];
}

export function start(page) {
  const { root, data, server } = page;
  const [status, results, actions] = [new Status(), h("div"), h("span.tools")];
  let [responses, latest, startedAt, drawnAt] = [[], null, 0, 0];

  /** `own` is given for a run made here, whose responses exist nowhere else. */
  function show(view, own) {
    disposePlotsIn(results);
    results.replaceChildren(measuredView(view));
    const saveReport = async () => downloadPage("report.html", await server.page_shell({ kind: "report" }), view);
    setChildren(actions,
      button("Save summary.csv", () => download("summary.csv", view.csv, "text/csv")),
      button("Save report.html", () => saveReport().catch((error) => status.fail(error.message))),
      own && button("Save responses.jsonl", () => download("responses.jsonl", own.map((line) => `${JSON.stringify(line)}\n`).join(""), "application/jsonl")),
      replayControl(view));
  }

  async function openSaved(files) {
    show(await server.open_results({ files }));
    status.say("");
  }

  root.append(h("div.stack", {},
    h("div.tools", {},
      openButton("Open saved results", { accept: ".jsonl,.json", multiple: true, maxBytes: data.maxFileBytes }, openSaved, (message) => status.fail(message)),
      actions),
    status.element, results, paperView(data.paper)));

  followJobs(page, status, {
    onBegin: () => ([responses, latest, startedAt, drawnAt] = [[], null, 0, 0]),
    onEvents(events) {
      for (const event of events) {
        if (event.event === "results") latest = event.view;
        if (event.event !== "responses") continue;
        responses.push(...event.responses);
        startedAt ||= { time: performance.now(), done: responses.length };
        const left = ((performance.now() - startedAt.time) / 1000 / (responses.length - startedAt.done)) * (event.total - responses.length);
        status.say(`${responses.length} of ${event.total} responses${Number.isFinite(left) ? `, about ${Math.ceil(left)} s left` : ""}`, responses.length / event.total);
      }
      // Charts are redrawn sparingly: on a laptop they compete with the model being timed.
      if (latest && latest !== results.shown && performance.now() - drawnAt > 10_000) {
        show((results.shown = latest), responses);
        drawnAt = performance.now();
      }
    },
    onEnd: () => latest && show(latest, responses),
  });
}
