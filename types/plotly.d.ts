// These types cover the part of Plotly that we use. They name the keys that our own code reads back, and let Plotly's
// other keys through as they are.
export {};

declare global {
  interface PlotLine {
    color?: string;
    /** This is one of Plotly's names, such as "dot", or a list of lengths. */
    dash?: string;
    width?: number;
  }

  /** A series is one set of points in a chart. Plotly calls it a trace, which here means a recorded race. */
  interface PlotSeries {
    type?: string;
    name?: string;
    x?: (number | string | null | undefined)[];
    y?: (number | string | null | undefined)[];
    line?: PlotLine;
    [key: string]: unknown;
  }

  /** A chart gives an axis's title as plain text, and `Plot` turns it into Plotly's form. */
  interface PlotAxis {
    title?: string;
    [key: string]: unknown;
  }

  type PlotMargin = Record<"l" | "r" | "t" | "b", number>;

  /** A chart describes itself by its series, and by those keys of Plotly's layout that differ from the page's. */
  interface PlotDescription {
    data: PlotSeries[];
    xaxis?: PlotAxis;
    yaxis?: PlotAxis;
    margin?: PlotMargin;
    [key: string]: unknown;
  }

  interface ThemedAxis {
    title: { text: string | undefined; standoff: number };
    gridcolor: string;
    linecolor: string;
  }

  /** This is a chart's whole layout, once the page's type and colours have been filled in. */
  interface PlotLayout {
    font: { family: string; size: number; color: string };
    margin: PlotMargin;
    xaxis: ThemedAxis;
    yaxis: ThemedAxis;
    [key: string]: unknown;
  }

  var Plotly: {
    react(element: HTMLElement, data: PlotSeries[], layout: PlotLayout, config: object): Promise<void>;
    downloadImage(
      figure: { data: PlotSeries[]; layout: PlotLayout },
      options: { format: string; filename: string; width: number; height: number; scale: number },
    ): Promise<string>;
  };
}
