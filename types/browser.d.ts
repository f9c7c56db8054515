// Types that the browser code shares. Those of a trace come from decoding/traces/schema.py, through `make lint`.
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
  type Spellings = Trace["vocabulary"];

  type Cost = import("../assets/js/trace/cost-model.js").Cost;
  type Clock = "time" | "calls" | Cost;
  type ClockKey = "time" | "calls" | "paper" | "custom";
  type LaneIndex = import("../assets/js/trace/lane-index.js").LaneIndex;
  type Player = import("../assets/js/state/player.js").Player;
  type Session = import("../assets/js/state/session.js").Session;
  type Iteration = import("../assets/js/trace/iteration.js").Iteration;
  type Page = import("../assets/js/bridge/mount.js").Page;
  type Palette = (name: string) => string;
  type Child = Node | string | false | null | undefined | Child[];

  /** JSON that has no schema on the Python side either, and Plotly's figures. */
  // biome-ignore lint/suspicious/noExplicitAny: see above
  type Json = any;

  /** The part of Plotly's public interface that we use. */
  var Plotly: {
    react(element: HTMLElement, data: Json[], layout: Json, config: Json): Promise<void>;
    downloadImage(figure: Json, options: Json): Promise<string>;
  };
}
