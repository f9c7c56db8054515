// A draft that is a tree: its nodes, the path that the verifier took, and a line for each node to be drawn on.
import { range } from "../lib/tools.js";

/**
 * @typedef {object} Tree
 * @property {(Cell & {parent: number})[]} nodes In the order of their rows in the call. A parent of -1 is the text.
 * @property {number[]} path The nodes that were accepted, and on from there the favourites.
 * @property {number[]} lines For each node. The path is line 0.
 * @property {number} firstRow Of the call, which node 0 has.
 */

/** @type {WeakMap<Step, Tree | null>} */
const trees = new WeakMap();

/** Null for a step whose draft is a plain row. @param {Step} step */
export function treeOf(step) {
  if (!trees.has(step)) trees.set(step, readTree(step));
  return trees.get(step) ?? null;
}

/** @param {Step} step @returns {Tree | null} */
function readTree(step) {
  const [pending, drafted] = step.calls[step.calls.length - 1].segments;
  if (drafted?.within !== "tree") return null;
  // A tree with no fork is stored as its one path.
  const nodes = step.tree ?? step.draft.map((cell, node) => ({ ...cell, parent: node - 1 }));
  const path = step.path ?? range(nodes.length);
  return { nodes, path, lines: layOut(nodes, path), firstRow: pending.tokens.length };
}

/**
 * A node and its favourite descendants share a line: the highest that is free in all of their columns. Deeper forks
 * are placed first, so no edge crosses another.
 * @param {Tree["nodes"]} nodes
 * @param {number[]} path
 */
function layOut(nodes, path) {
  /** @type {Map<number, number[]>} */
  const children = new Map();
  for (const [node, { parent }] of nodes.entries()) children.set(parent, [...(children.get(parent) ?? []), node]);
  /** @type {number[]} */
  const lines = [];
  /** The first free line at each position. @type {Map<number, number>} */
  const free = new Map();

  /** @param {number[]} chain @param {number} highest */
  function place(chain, highest) {
    const line = Math.max(highest, ...chain.map((node) => free.get(nodes[node].position) ?? 0));
    for (const node of chain) {
      lines[node] = line;
      free.set(nodes[node].position, line + 1);
    }
    for (const node of chain.toReversed()) placeForks(node, line);
  }

  /** @param {number} parent @param {number} line */
  function placeForks(parent, line) {
    for (const child of children.get(parent) ?? []) {
      if (lines[child] !== undefined) continue;
      const chain = [child];
      for (let next = children.get(child); next; next = children.get(next[0])) chain.push(next[0]);
      place(chain, line + 1);
    }
  }

  place(path, 0);
  placeForks(-1, 0);
  return lines;
}

/** The rows of a step's last call that hold the nodes which were accepted. @param {Step} step */
export function takenRows(step) {
  const tree = treeOf(step);
  return new Set(tree?.path.slice(0, step.accepted).map((node) => tree.firstRow + node));
}
