// This lays out a draft that is a tree: its nodes, the path that the verifier took, and the line that each node is
// drawn on.
import { range } from "../lib/tools.js";

/**
 * @typedef {object} Tree
 * @property {(Cell & {parent: number})[]} nodes These are in the order of their rows. A parent of -1 is the text.
 * @property {number[]} path This has the nodes that were accepted, continued by each node's likeliest child.
 * @property {number[]} lines Each node is drawn on this line. The path is line 0.
 * @property {number} firstRow Node 0 has this row of the call.
 */

/** @type {WeakMap<Step, Tree | null>} */
const trees = new WeakMap();

/** Return a step's tree, or null if its draft is a plain row. @param {Step} step */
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
 * Return a line for each node. A node and its likeliest descendants share a line: the highest that is free in all of
 * their columns. Deeper forks are placed first, so no edge crosses another.
 * @param {Tree["nodes"]} nodes
 * @param {number[]} path
 */
function layOut(nodes, path) {
  /** @type {Map<number, number[]>} */
  const children = new Map();
  for (const [node, { parent }] of nodes.entries()) children.set(parent, [...(children.get(parent) ?? []), node]);
  /** @type {number[]} */
  const lines = [];
  /** This has the first free line at each position. @type {Map<number, number>} */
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

/** Return the rows of a step's last call that hold the accepted nodes. @param {Step} step */
export function takenRows(step) {
  const tree = treeOf(step);
  return new Set(tree?.path.slice(0, step.accepted).map((node) => tree.firstRow + node));
}
