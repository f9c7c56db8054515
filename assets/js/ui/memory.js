// What is kept in this browser. Storage may be full, or switched off in a frame; the page then works on without it.

const FORM = "packed-ss form";
const NOTES = "packed-ss notes";
const DATABASE = "packed-ss";
const RACES = "races";

/** @template T @param {() => T} action */
function tolerantly(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

/** For as long as the browser's tab lives. @param {string} key @param {Json} value */
export const remember = (key, value) => tolerantly(() => sessionStorage.setItem(key, JSON.stringify(value)));

/** @param {string} key @returns {Json} */
export const recall = (key) => tolerantly(() => JSON.parse(sessionStorage.getItem(key) ?? "null"));

/**
 * Races are too large for `localStorage`. It resolves to null if the browser refuses.
 * @param {(races: IDBObjectStore) => IDBRequest} action
 * @returns {Promise<Json>}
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
      database.close(); // once that transaction is over
      const request = action(transaction.objectStore(RACES));
      return new Promise((resolve, reject) => {
        transaction.oncomplete = () => resolve(request.result);
        transaction.onabort = reject;
      });
    })
    .catch(() => null);
}

/** A visitor's work, kept until they clear it. Each tab has its own form, and a new tab takes the latest. */
export const keptWork = {
  /** @returns {Json} */
  form: () => recall(FORM) ?? tolerantly(() => JSON.parse(localStorage.getItem(FORM) ?? "null")),
  /** @param {Json} form */
  keepForm(form) {
    remember(FORM, form);
    tolerantly(() => localStorage.setItem(FORM, JSON.stringify(form)));
  },
  /** @returns {Json} */
  notes: () => recall(NOTES) ?? {},
  /** @param {Json} notes */
  keepNotes: (notes) => remember(NOTES, notes),
  /** Oldest first. @returns {Promise<Json[]>} */
  races: async () => (await withRaces((races) => races.getAll())) ?? [],
  /** Resolves to whether it was stored. @param {{id: number}} race */
  keepRace: async (race) => (await withRaces((races) => races.put(race))) !== null,
  /** @param {number} id */
  dropRacesBefore: (id) => withRaces((races) => races.delete(IDBKeyRange.upperBound(id, true))),
  async clear() {
    tolerantly(() => [sessionStorage, localStorage].map((storage) => storage.removeItem(FORM)));
    await withRaces((races) => races.clear());
  },
};
