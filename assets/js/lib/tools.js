// These are small helpers that JavaScript lacks.

/** @param {number} length */
export const range = (length) => Array.from({ length: Math.max(0, length) }, (_, index) => index);

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/**
 * Return the first item with the lowest score. The list must not be empty.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} score
 */
export const leastBy = (items, score) => items.reduce((best, item) => (score(item) < score(best) ? item : best));

/**
 * Return a function that runs `action` soon after its first call, and then at most once in `milliseconds`.
 * @param {() => void} action
 * @param {number} milliseconds
 */
export function throttled(action, milliseconds) {
  let waiting = false;
  let lastRun = -Infinity;
  function run() {
    waiting = false;
    lastRun = performance.now();
    action();
  }
  return () => {
    if (!waiting) setTimeout(run, Math.max(0, lastRun + milliseconds - performance.now()));
    waiting = true;
  };
}
