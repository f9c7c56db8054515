// These are the types that the browser code shares. `make lint` makes a trace's from decoding/traces/schema.py.
import type * as Schema from "../build/schema";

declare global {
  type Trace = Schema.Trace;
  type LaneTrace = Schema.LaneTrace;
  type LaneDescription = Pick<LaneTrace, "key" | "label" | "colour">;
  type Step = Schema.Step;
  type CallTrace = Schema.CallTrace;
  type Cell = Schema.Cell;
  type Message = Schema.Message;
  type RaceEvent = Schema.RaceEvent;
  type MachineRecord = Schema.Machine;
  /** This gives each token's text by its id, or its bytes where they are no whole character. */
  type Spellings = Trace["vocabulary"];

  /** These are the keyword arguments of a chat template, such as `enable_thinking`. */
  type TemplateOptions = Record<string, unknown>;

  /** The page sends these to ask for a race, and a link holds them. A null takes the server's default. */
  interface RaceSettings {
    model: string;
    prompt: string | number[] | Message[];
    /** This is true if the model continues the prompt with no chat template. */
    raw: boolean;
    chat_template_kwargs?: TemplateOptions | null;
    /** Each entry is one lane, as NAME or NAME:WIDTH. */
    schedules: string[];
    dtype?: string | null;
    /** This is true if the drafting rows use Nemotron's optional LoRA. */
    adapter: boolean;
    order: Trace["settings"]["order"];
    max_new_tokens: number | null;
    temperature: number | null;
    top_k: number | null;
    top_p: number | null;
    seed: number | null;
    max_rows?: number | null;
    /** If this is true, the server does not fall back on another model. */
    only_this_model?: boolean;
  }

  /** Any job may send these, and `Jobs` shows them in the line of status. A null fraction is of unknown length. */
  type StatusEvent =
    | { event: "status"; text: string; fraction: number | null }
    | { event: "progress"; fraction: number }
    | { event: "notice"; text: string }
    | Schema.CutEvent;

  type Cost = import("../assets/js/trace/cost-model.js").Cost;
  /** A clock times a lane's calls: as they were measured, by counting them, or as a model of cost would charge. */
  type Clock = "time" | "calls" | Cost;
  /** This names a clock in the View menu and in links. */
  type ClockKey = "time" | "calls" | "paper" | "custom";
  type LaneIndex = import("../assets/js/trace/lane-index.js").LaneIndex;
  type Player = import("../assets/js/state/player.js").Player;
  type Session = import("../assets/js/state/session.js").Session;
  type Iteration = import("../assets/js/trace/iteration.js").Iteration;
  /** A palette gives the theme's value for a CSS variable, which is named without its dashes. */
  type Palette = (name: string) => string;
  /** An element takes these as content. Arrays are flattened, and false, null and undefined are left out. */
  type Child = Node | string | false | null | undefined | Child[];

  /** This is data whose shape nothing has checked, such as a file's or the browser's storage. Prefer a real type. */
  // biome-ignore lint/suspicious/noExplicitAny: Unchecked data may have any shape.
  type Json = any;
}
