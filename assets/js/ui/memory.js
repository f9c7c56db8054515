// This is what the page stores in the browser. Storage may be full, or switched off in a frame, and the page then works
// on without it.

/**
 * @typedef {import("../state/settings.js").Form} Form
 * @typedef {import("../state/session.js").OwnRace} OwnRace
 * @typedef {{undoable?: Partial<Form> | null, wasRacing?: boolean}} Notes Only one tab of the browser needs these.
 * @typedef {typeof keptWork} WorkStore
 */

const FORM = "packed-ss form";
const NOTES = "packed-ss notes";
const DATABASE = "packed-ss";
const RACES = "races";

/**
 * Return what `action` returns, or null if it throws.
 * @template T
 * @param {() => T} action
 */
function tolerantly(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

/**
 * Store a value as JSON, for as long as the browser's tab lives.
 * @param {string} key
 * @param {unknown} value
 */
export const remember = (key, value) => tolerantly(() => sessionStorage.setItem(key, JSON.stringify(value)));

/**
 * Return what `remember` stored, or null. Nothing checks its shape.
 * @param {string} key
 * @returns {Json}
 */
export const recall = (key) => tolerantly(() => JSON.parse(sessionStorage.getItem(key) ?? "null"));

/**
 * Store a value as JSON beyond the life of the browser's tab. Return whether the browser took it.
 * @param {string} key
 * @param {unknown} value
 */
export const keep = (key, value) =>
  tolerantly(() => localStorage.setItem(`packed-ss ${key}`, JSON.stringify(value))) !== null;

/**
 * Return what `keep` stored, or else `otherwise`.
 * @template T
 * @param {string} key
 * @param {T} otherwise
 * @returns {T}
 */
export const kept = (key, otherwise) =>
  tolerantly(() => JSON.parse(localStorage.getItem(`packed-ss ${key}`) ?? "null")) ?? otherwise;

/**
 * Run one request on the stored races, and resolve to its result, or to null if the browser refuses. Races are too
 * large for `localStorage`, so they are in IndexedDB.
 * @template Result
 * @param {(races: IDBObjectStore) => IDBRequest<Result>} action
 * @returns {Promise<Result | null>}
 */
function withRaces(action) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open(DATABASE, 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore(RACES, { keyPath: "id" });
    opening.onerror = reject;
    opening.onsuccess = () => resolve(opening.result);
  })
    .then((/** @type {IDBDatabase} */ database) => {
      const transaction = database.transaction(RACES, "readwrite");
      database.close(); // The browser waits for that transaction to end before it closes.
      const request = action(transaction.objectStore(RACES));
      return new Promise((resolve, reject) => {
        transaction.oncomplete = () => resolve(request.result);
        transaction.onabort = reject;
      });
    })
    .catch(() => null);
}

/** This stores a visitor's work until they clear it. Each tab has its own form, and a new tab takes the latest. */
export const keptWork = {
  /** @returns {import("../state/settings.js").StoredForm} */
  form: () => recall(FORM) ?? tolerantly(() => JSON.parse(localStorage.getItem(FORM) ?? "null")),
  /** @param {Form} form */
  keepForm(form) {
    remember(FORM, form);
    tolerantly(() => localStorage.setItem(FORM, JSON.stringify(form)));
  },
  /** @returns {Notes} */
  notes: () => recall(NOTES) ?? {},
  /** @param {Notes} notes */
  keepNotes: (notes) => remember(NOTES, notes),
  /** Resolve to the stored races, oldest first. @returns {Promise<OwnRace[]>} */
  races: async () => (await withRaces((races) => races.getAll())) ?? [],
  /** Store a race, and resolve to whether the browser took it. @param {OwnRace} race */
  keepRace: async (race) => (await withRaces((races) => races.put(race))) !== null,
  /** @param {number} id */
  dropRacesBefore: (id) => withRaces((races) => races.delete(IDBKeyRange.upperBound(id, true))),
  async clear() {
    tolerantly(() => {
      sessionStorage.removeItem(FORM);
      localStorage.removeItem(FORM);
    });
    await withRaces((races) => races.clear());
  },
};
