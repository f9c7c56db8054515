// The Race tab: live races, the gallery, saved files and links.
import { button, choice, h } from "./dom.js";
import { downloadPage, openButton } from "./files.js";
import { followJobs, Status } from "./job.js";
import { copyLink, linked, openTab, requests } from "./navigation.js";
import { RaceView } from "./race-view.js";
import { shorten } from "./words.js";

const OPENING_RECORDING = "code";
const STATUS_POLL_MILLISECONDS = 700;
const SAME_CHOICE_MILLISECONDS = 100;

/** What the controls need in order to run `trace`'s race again. */
function settingsOf({ prompt, model, settings, lanes }, offered) {
  return {
    ...settings, prompt, model: offered.includes(model.name) ? model.name : null,
    adapter: model.adapter, schedules: lanes.map((lane) => lane.schedule),
    width: Object.fromEntries(lanes.filter((lane) => lane.width).map((lane) => [lane.schedule, lane.width])),
    max_rows: lanes.find((lane) => lane.max_rows)?.max_rows ?? null,
  };
}

export function start(page) {
  const { root, data, server, emit, recording } = page;
  const [view, status, loading] = [new RaceView(), new Status(), new Status()];
  const failing = (action) => (...values) => action(...values).catch((error) => status.fail(error.message));
  let following = false; // whether the view shows the race that is streaming
  let choices = 0; // how often the visitor has chosen what to see, so that a slow fetch never replaces a later choice

  function show(trace, options) {
    choices++;
    following = Boolean(options.live);
    gallery.input.value = options.name ?? "";
    view.load(trace, options);
  }

  const showRecording = failing(async (name, options) => {
    const asked = ++choices;
    const trace = await recording(name);
    if (asked !== choices) return null;
    show(trace, { name, label: `Recording of a real race, ${trace.recorded.slice(0, 10)}`, clock: "time", speed: "auto", ...options });
    return trace;
  });

  const titles = Object.entries(data.gallery).map(([name, { title }]) => [name, title]);
  const gallery = choice("Gallery", [["", "Choose…"], ...titles], "", async (name) => {
    if (name && (await showRecording(name))) status.say(data.gallery[name].about);
  });

  const present = button("Present", () => setPresenting(!document.body.classList.contains("presenting")), { "aria-pressed": false });
  function setPresenting(on) {
    document.body.classList.toggle("presenting", on);
    present.setAttribute("aria-pressed", on);
    present.textContent = on ? "Leave presentation" : "Present";
  }
  document.addEventListener("keydown", ({ key }) => key === "Escape" && document.body.classList.contains("presenting") && setPresenting(false));

  async function lecture(event) {
    event.currentTarget.blur(); // so that Space plays, instead of pressing this again
    setPresenting(true);
    status.say("");
    const trace = await showRecording("lecture", { clock: "calls", speed: "call", atCall: 2, suspense: true });
    if (trace && data.models.includes(trace.model.name)) emit.restore(settingsOf(trace, data.models));
  }

  async function openSaved([file]) {
    show(JSON.parse(await server.open_race(file)), { label: `Saved race: ${shorten(file.name, 40)}` });
    status.say("");
  }

  const tools = h("div.tools", { role: "group", "aria-label": "Gallery, files and presentation" },
    gallery, button("Lecture", lecture, { title: "The classroom model at W = 4, paused on its first iteration" }), present,
    h("span.tools.files", {},
      openButton("Open a race", { accept: ".json,.gz", maxBytes: data.maxFileBytes }, openSaved, (message) => status.fail(message)),
      view.saveButtons(),
      button("Export HTML", failing(async () => view.trace && downloadPage("race.html", await server.page_shell({ kind: "race" }), view.trace))),
      button("Copy link", () => view.trace && copyLink({ race: JSON.stringify(settingsOf(view.trace, data.models)) }, status))));
  root.append(tools, loading.element, status.element, view.element);
  root.view = view;

  followJobs(page, status, {
    onBegin: () => loading.say(""),
    onEvents(events, notify) {
      const started = events.find((event) => event.event === "start")?.trace;
      if (started) {
        const afterLecture = gallery.input.value === "lecture" && !document.body.classList.contains("presenting");
        show(started, { label: "Live", live: true, ...(afterLecture && { clock: "time", speed: "auto" }) });
        // Otherwise Space would press Race again, instead of pausing.
        if (document.activeElement.matches("#ask button")) view.element.querySelector(".play").focus({ preventScroll: true });
        const unknown = started.unknown_words;
        if (unknown.length) {
          notify(`This model does not know ${unknown.slice(0, 8).map((word) => `“${shorten(word, 20)}”`).join(", ")}${unknown.length > 8 ? " and more" : ""}, so its answer may be nonsense. Try “New problem”.`);
        }
        if (started.model.notice) notify(started.model.notice);
      }
      if (following) view.apply(events);
    },
    onEnd() {
      if (following) view.endLive(`${view.trace.verdict ? "Your race" : "Stopped"} · ${view.trace.model.mode}`);
      following = false;
    },
  });

  let switching = null; // Gradio reports one choice twice, and a second switch would carry the first model's lanes
  root.addEventListener("model-chosen", () => {
    clearTimeout(switching);
    switching = setTimeout(() => emit.switch_model(), SAME_CHOICE_MILLISECONDS);
  });
  requests.addEventListener("race", ({ detail }) => (openTab("race"), emit.rerun(detail)));
  requests.addEventListener("project", () => (openTab("race"), view.setClock("projected"), view.player.seek(0), view.player.play()));

  function followLink() {
    const link = linked();
    if (link.has("lesson")) openTab("learn");
    if (!link.has("race")) return;
    try {
      openTab("race");
      emit.restore(JSON.parse(link.get("race")));
      status.say("The link's prompt and settings are filled in. Press Race to run them.");
    } catch {
      status.fail("This link is incomplete. Copy the whole of it.");
    }
  }
  addEventListener("hashchange", followLink);
  followLink();
  showRecording(OPENING_RECORDING);

  (async function watchDefaultModel() {
    const model = await server.model_status().catch(() => ({ state: "ready" }));
    if (page.frame()?.ticket) return; // a job has begun, and reports for itself
    if (model.state === "loading") {
      loading.say(`${model.text}. A recording plays meanwhile.`, model.fraction);
      setTimeout(watchDefaultModel, STATUS_POLL_MILLISECONDS);
    } else if (model.state === "ready") loading.say("");
    else {
      const fallBack = data.models.includes("classroom") && data.models[0] !== "classroom";
      loading.fail(`${model.text}${fallBack ? " Races will run on the classroom model instead." : ""}`);
      if (fallBack && !linked().has("race")) emit.restore({ model: "classroom" });
    }
  })();
}
