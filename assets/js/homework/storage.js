// Homework is kept in the browser beyond the life of its tab. Where storage is refused, the page works on without it.

/** Returns whether the value was stored. @param {string} key @param {unknown} value */
export function keep(key, value) {
  try {
    localStorage.setItem(`packed-ss ${key}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/** @template T @param {string} key @param {T} otherwise @returns {T} */
export function kept(key, otherwise) {
  try {
    return JSON.parse(localStorage.getItem(`packed-ss ${key}`) ?? "null") ?? otherwise;
  } catch {
    return otherwise;
  }
}
