// These types describe a benchmark's results as app/exports/results.py sends them. They name what the browser reads.
export {};

declare global {
  /** Each of these figures compares a lane with Linear-SS. */
  type ComparedFigure = "throughput_ratio" | "tokens_per_nfe_ratio" | "time_per_nfe_ratio" | "accuracy_difference";

  /** Our rows and the paper's both have these figures. `_low` and `_high` are the ends of a 95% interval. */
  interface LaneFigures extends Partial<Record<`${ComparedFigure}${"" | "_low" | "_high"}`, number | null>> {
    schedule: string;
    title: string;
    width: number | null;
    tokens_per_s: number;
    tokens_per_nfe: number;
    /** This is the mean time of one response. */
    wall_s: number;
    accuracy_pct: number | null;
  }

  /** A summary row has what was measured for one schedule at one width, by decoding/bench/statistics.py. */
  interface SummaryRow extends LaneFigures {
    prompts: number;
    /** This is false for a lane that another library ran. */
    ours: boolean;
    /** This is true for each schedule's best width. */
    recommended: boolean;
    model_s: number;
    draft_s: number;
    non_model_s: number;
    /** For each position in a draft, this counts the drafts in which every earlier token was accepted. */
    reached: number[];
    /** For each position in a draft, this counts the drafts in which its own token was accepted too. */
    passed: number[];
  }

  /** The paper's authors published these figures, and assets/paper/results.csv holds them. */
  interface PaperRow extends LaneFigures {
    model: string;
    task: string;
    temperature: number;
    accuracy_pct: number;
  }

  /** A response is one lane's answer to one prompt. The browser only counts and saves these. */
  interface BenchmarkResponse {
    schedule: string;
    width: number | null;
    prompt_index: number;
    repeat: number;
    [key: string]: unknown;
  }

  /** This is a benchmark's run.json, which says how and where the responses were made. */
  interface RunDescription {
    settings: { seed: number };
    model: Trace["model"];
    environment: Record<string, unknown>;
    skipped: { prompt_index: number; reason: string }[];
  }

  /** A comparison gives the conclusion and the table, with one lane as the measure of the others. */
  interface Comparison {
    lane: string;
    conclusion: string;
    /** The first row has the headings. */
    table: string[][];
    markdown: string;
    latex: string;
  }

  interface PaperView {
    paper: PaperRow[];
    /** This gives each schedule's colour by its name. */
    colours: Record<string, LaneDescription["colour"]>;
  }

  interface BenchmarkView extends PaperView {
    settings: Omit<RaceSettings, "prompt" | "schedules" | "seed"> & {
      task: string;
      temperature: number;
      max_new_tokens: number;
    };
    /** This is null where responses were opened without their run.json. */
    run: RunDescription | null;
    summary: SummaryRow[];
    /** There is one for each row of the summary. */
    comparisons: Comparison[];
    /** This is the index of the comparison to show first. */
    reference: number;
    causes: string[];
    warnings: string[];
    /** This is false if the lanes ran on different paths of the engine, so that their times cannot be compared. */
    fair: boolean;
    is_papers_task: boolean;
    unlike_the_paper: string[];
    csv: string;
    prompts: { index: number; prompt: RaceSettings["prompt"]; text: string; seed: number }[];
  }

  /** A benchmark's job sends these, beside the `StatusEvent`s of any job. */
  type BenchmarkEvent =
    { event: "responses"; responses: BenchmarkResponse[]; total: number } | { event: "results"; view: BenchmarkView };
}
