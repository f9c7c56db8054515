// Seeded chance. An assignment is only a seed, so every browser must draw the same numbers from it.

/** Return a 32-bit number in which every bit depends on every bit of the argument. @param {number} bits */
function mixed(bits) {
  let result = bits;
  for (const factor of [0x7feb352d, 0x846ca68b]) result = Math.imul(result ^ (result >>> 16), factor);
  return (result ^ (result >>> 16)) >>> 0;
}

/** Return a 32-bit digest. It catches damage, and is no defence against forgery. @param {Iterable<number>} bytes */
export const digest = (bytes) => [...bytes].reduce((state, byte) => mixed(state + byte + 1), 0x9e3779b1);

export class Dice {
  #state;

  /** @param {number} seed */
  constructor(seed) {
    this.#state = mixed(seed + 1);
  }

  /** Return a whole number from 0 to `limit` - 1. @param {number} limit */
  below(limit) {
    return Math.floor((limit * mixed(++this.#state)) / 2 ** 32);
  }

  /** @template T @param {T[]} items */
  pick(items) {
    return items[this.below(items.length)];
  }

  /** @template T @param {T[]} items */
  shuffled(items) {
    const left = [...items];
    return items.map(() => left.splice(this.below(left.length), 1)[0]);
  }
}
