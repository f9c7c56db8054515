// The paper's cost model: a call takes tau + delta * rows milliseconds. The lab sets it, and any race can replay on it.

/** Least squares through [rows, ms] points. */
export function fitLine(points) {
  const mean = (pick) => points.reduce((sum, point) => sum + pick(point), 0) / points.length;
  const [rows, ms] = [mean(([x]) => x), mean(([, y]) => y)];
  const delta = Math.max(0, mean(([x, y]) => (x - rows) * (y - ms)) / mean(([x]) => (x - rows) ** 2));
  const tau = Math.max(0.01, ms - delta * rows);
  return { tau, delta, worstError: Math.max(...points.map(([x, y]) => Math.abs(tau + delta * x - y) / y)) };
}

export const costModel = Object.assign(new EventTarget(), {
  tau: 1, delta: 0, name: "", paperPoints: [],
  set(tau, delta, name) {
    Object.assign(this, { tau, delta, name });
    this.dispatchEvent(new Event("change"));
  },
  usePaper(points = this.paperPoints) {
    this.paperPoints = points;
    const { tau, delta } = fitLine(points);
    this.set(tau, delta, "the paper's A100");
  },
  seconds(rows) {
    return (this.tau + this.delta * rows) / 1000;
  },
});
