// Random numbers that a seed fixes.
export function seeded(seed) {
  let state = seed * 7919 + 1;
  const random = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
  return { random, pick: (options) => options[Math.floor(random() * options.length)] };
}
