// These are the types of what a tab gets from its server, or on the static site from files.
import type { Reading } from "../assets/js/benchmark/prompt-file.js";
import type { Simulation } from "../assets/js/lab/cost.js";
import type { MaskChoice } from "../assets/js/lab/masks.js";
import type { Measurement } from "../assets/js/lab/theorem.js";
import type { Toy } from "../assets/js/learn/by-hand.js";
import type { Lesson as SamplingLesson } from "../assets/js/learn/sampling.js";
import type { Training } from "../assets/js/learn/training.js";
import type { JsonSchema } from "../assets/js/lib/schema.js";
import type { Frame } from "../assets/js/state/jobs.js";
import type { Choices } from "../assets/js/state/settings.js";
import type { Size } from "../assets/js/trace/cost-model.js";
import type { SentFile } from "../assets/js/ui/files.js";

/** Each service, with what it is given and what it answers. app/page/services.py and the tabs' modules define them. */
interface Services {
  admit: [{ visitor: string; request: object }, null];
  masks: [{ layout: string; schedule: string; width: number; draft: number }, CallTrace[]];
  model_size: [unknown, Size];
  model_status: [undefined, ModelStatus];
  new_problem: [undefined, string];
  open_race: [SentFile, string];
  open_results: [{ files: SentFile[] }, BenchmarkView];
  page_shell: [{ kind: "race" | "report" }, string];
  public_race: [{ name?: string; seen: number }, { name: string; ended: boolean; chunks: string[] } | null];
  read_prompt_file: [{ file: SentFile | null; raw: boolean } & Record<string, unknown>, Reading];
}

/** These recordings are the figures of lessons. Any other name is a race of the gallery. */
interface OtherRecordings {
  "by-hand": Toy;
  "sampling-lesson": SamplingLesson;
  simulation: Simulation;
  theorem: Measurement;
  training: Training;
  [questions: `questions-${number}`]: Trace[];
}

declare global {
  interface ModelStatus {
    state: "ready" | "loading" | "failed" | "broken";
    text?: string;
    fraction?: number | null;
    /** This model races instead, if the default has failed to load. */
    standIn?: string | null;
  }

  /** app/page gives each tab only the keys that it reads. */
  interface PageData extends PaperView {
    gallery: Record<string, { title: string; about: string; clock: ClockKey }>;
    choices: Choices;
    notices: string[];
    maxFileBytes: number;
    /** Links lead here, if not to the page's own address. */
    home: string | null;
    masks: MaskChoice[];
    machineRule: JsonSchema;
    sources: Record<string, string>;
    mostPrompts: number;
    usualPrompts: number;
    mostLanes: number;
    /** Only the static site has these three. The first says that something needs a live model. */
    noModelNotice?: string;
    liveUrl?: string | null;
    forStudents?: boolean;
  }

  /** A tab gets one of these as it starts. */
  interface Page {
    root: HTMLElement;
    data: PageData;
    /** Call a service. It rejects with the server's message. */
    ask<Name extends keyof Services>(service: Name, argument?: Services[Name][0]): Promise<Services[Name][1]>;
    /** Say why the server cannot be used, if it cannot. */
    trouble(): Promise<string | null>;
    recording<Name extends string>(
      name: Name,
    ): Promise<Name extends keyof OtherRecordings ? OtherRecordings[Name] : Trace>;
    runJob(asked: object, signal: AbortSignal): AsyncIterable<Frame>;
    /** Return the events in one of a frame's chunks. Their type depends on the kind of job. */
    unpack(chunk: string): Promise<Json[]>;
  }
}
