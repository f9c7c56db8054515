// These controls choose the machine, the model and the load that a race is projected on.
import { shorten } from "../lib/format.js";
import { isObject } from "../lib/json.js";
import { firstFault } from "../lib/schema.js";
import { facts, usualSetup } from "../state/facts.js";
import { choice, field, Status, slider } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { fileButton, jsonIn } from "../ui/files.js";

/** @typedef {import("../trace/cost-model.js").Setup} Setup */

export const BATCH = { least: 1, most: 1024 };
export const CONTEXT = { least: 128, most: 131_072 };
/** This is `COSTS_FORMAT` of decoding/costs/machines.py. */
const COSTS_FORMAT = 1;
const FILES = { accept: ".json", maxBytes: 2 ** 22 };

/**
 * Return a slider on which each step doubles the value.
 * @param {string} label
 * @param {typeof BATCH} limits
 * @param {number} value
 * @param {(value: number) => void} onChange
 */
export function doublingSlider(label, { least, most }, value, onChange) {
  const format = (/** @type {number} */ power) => (2 ** power).toLocaleString("en");
  const scale = { min: Math.log2(least), max: Math.log2(most), value: Math.log2(value), format };
  return slider(label, scale, (power) => onChange(2 ** power));
}

export class SetupControls {
  setup = usualSetup();
  #hardware = { ...facts.hardware };
  #sizes = { ...facts.sizes };
  #device = "h100";
  #menus = h("span.tools");
  #status = new Status();

  /** @param {Page} page @param {() => void} onChange */
  constructor(page, onChange) {
    this.onChange = onChange;
    this.page = page;
    const status = this.#status;
    const limits = { min: 0, max: 1000, step: "any", required: true };
    const planning = h("input", { type: "number", ...limits, value: facts.planning.ms });
    planning.addEventListener("input", () => {
      status.fail(planning.validity.valid ? "" : "Planning must be a number of ms from 0 to 1,000.");
      if (planning.validity.valid) this.#change({ planningMs: planning.valueAsNumber });
    });
    const what = "config.json or a file of costs";
    const opener = fileButton(
      `Open a ${what}`,
      `A ${what}`,
      FILES,
      ([file]) => this.#open(file),
      status.fail.bind(status),
    );
    const load = [
      doublingSlider("Batch", BATCH, this.setup.batch, (batch) => this.#change({ batch })),
      doublingSlider("Context", CONTEXT, this.setup.context, (context) => this.#change({ context })),
      field("Planning, ms a call", planning),
    ];
    this.element = h("div.stack", h("div.tools", this.#menus, opener), h("div.tools", load), status.element);
    this.#drawMenus();
  }

  /** This says where the chosen hardware's figures come from. */
  get source() {
    return this.#hardware[this.#device].source;
  }

  /** @param {Partial<Setup>} changes */
  #change(changes) {
    this.setup = { ...this.setup, ...changes };
    this.onChange();
  }

  /** Choose a device, and keep the precision if that device has it. @param {string} device */
  #useDevice(device, precision = this.setup.machine.precision) {
    const { machines } = this.#hardware[device];
    this.#device = device;
    this.#change({ machine: machines.find((machine) => machine.precision === precision) ?? machines[0] });
    this.#drawMenus();
  }

  #drawMenus() {
    const { machine, model } = this.setup;
    const devices = Object.entries(this.#hardware).map(([key, { machines }]) => [key, machines[0].name]);
    const precisions = this.#hardware[this.#device].machines.map(({ precision }) => precision);
    const menus = [
      choice("Hardware", devices, this.#device, (device) => this.#useDevice(device)),
      choice("Precision", precisions, machine.precision, (name) => this.#useDevice(this.#device, name)),
      choice("Model size", Object.keys(this.#sizes), model, (model) =>
        this.#change({ model, size: this.#sizes[model] }),
      ),
    ];
    // The menus are made anew, so the focus must be handed on.
    const focused = [...this.#menus.children].findIndex((menu) => menu.contains(document.activeElement));
    setChildren(this.#menus, menus);
    menus[focused]?.input.focus();
  }

  /** Open a file of costs or a config.json, whichever this is. @param {import("../ui/files.js").SentFile} file */
  async #open(file) {
    const name = shorten(file.name, 40);
    const saved = await jsonIn(file);
    if (isObject(saved) && saved.machine) this.#useCosts(name, saved);
    else await this.#useConfig(name, saved);
    this.#status.say("");
    this.#drawMenus();
  }

  /** Add and choose the machine in a file of costs. @param {string} name @param {Record<string, unknown>} saved */
  #useCosts(name, saved) {
    if (saved.format !== COSTS_FORMAT) throw new Error(`${name} was saved by a newer release.`);
    const fault = firstFault(saved.machine, this.page.data.machineRule);
    if (fault) throw new Error(`${name} is damaged at ${["machine", ...fault].join(".")}. Measure the machine again.`);
    const machine = /** @type {MachineRecord} */ (saved.machine);
    this.#hardware[`file ${name}`] = { source: `your file ${name}`, machines: [machine] };
    this.#useDevice(`file ${name}`);
  }

  /** Add and choose the model that a config.json describes. @param {string} name @param {unknown} config */
  async #useConfig(name, config) {
    this.#status.say("Building the model, with no weights…", null);
    /** @type {Setup["size"]} */
    const size = await this.page.ask("model_size", config);
    const model = `${name} (${(size.parameters / 1e9).toPrecision(2)}B)`;
    this.#sizes[model] = size;
    this.#change({ model, size });
  }
}
