"""The prompt and the settings, as Gradio components, and their translation to and from plain values."""

import json
import random
import re
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import gradio as gr

from app.hosting.config import HostConfig, HostedModel
from app.page.views import Json, Values
from decoding import InputError, limits
from decoding.assets import asset
from decoding.models.catalog import Profile
from decoding.prompts import classroom
from decoding.races.racing import RaceOptions
from decoding.races.settings import DEFAULT_SCHEDULES, FEWEST_ROWS, TITLES

WIDE_LANES = [name for name in TITLES if name != "ar"]
EXAMPLES: dict[str, dict[str, str]] = json.loads(asset("examples.json").read_text(encoding="utf-8"))
EXAMPLE_BUTTONS = max(map(len, EXAMPLES.values()))


def examples_for(profile: Profile) -> dict[str, str]:
    return EXAMPLES["classroom" if profile.classroom else "maths" if profile.any_order else "general"]


def new_problem() -> str:
    return classroom.problem(random.Random(), "test").question


class Controls:
    def __init__(self, config: HostConfig) -> None:
        self._config = config
        with gr.Row(elem_id="ask", equal_height=True):
            self.prompt = gr.Textbox(
                label="Prompt",
                show_label=False,
                placeholder="Type a prompt and press Enter",
                container=False,
                lines=1,
                max_lines=6,
                scale=12,
                elem_id="prompt",
            )
            self.race = gr.Button("Race", variant="primary", scale=1, min_width=96)
            self.stop = gr.Button("Stop", scale=1, min_width=72)
        with gr.Row(elem_id="examples"):
            self.examples = [gr.Button("", size="sm", scale=0, min_width=0) for _ in range(EXAMPLE_BUTTONS)]
            self.new_problem = gr.Button("New problem", size="sm", scale=0, min_width=0)
            self.about = gr.HTML(html_template="${value}", js_on_load=None, elem_id="about")
        with gr.Accordion("Settings", open=False, elem_id="settings"):
            with gr.Row():
                self.model = gr.Dropdown(list(config.models), label="Model", filterable=False)
                self.lanes = gr.CheckboxGroup(label="Lanes", scale=3)
                self.order = gr.Radio(
                    [("Left to right", "ltr"), ("Confidence", "confidence")], label="Verification order"
                )
                self.adapter = gr.Checkbox(label="Proposal-only LoRA", info="NVIDIA's adapter, on drafting rows alone")
            with gr.Row():
                self.widths = {
                    name: gr.Slider(
                        1, limits.MAX_WIDTH, step=1, label=f"{TITLES[name]} width", min_width=230, buttons=[]
                    )
                    for name in WIDE_LANES
                }
                self.max_rows = gr.Slider(FEWEST_ROWS, 128, step=1, label="Branched-SS rows", min_width=230, buttons=[])
            with gr.Row():
                self.cap = gr.Number(
                    label="New tokens", info=f"At most {config.max_new_tokens:,}, if the model has room"
                )
                self.temperature = gr.Number(label="Temperature", info="0 is greedy", step=0.1)
                self.top_k = gr.Number(label="Top-k", info="0 keeps every token")
                self.top_p = gr.Number(label="Top-p", info="1 keeps every token", step=0.05)
                self.seed = gr.Number(label="Seed", info="The same seed gives the same sample")
        # Gradio would judge a tab that it has forgotten by the default model's choices. `options` checks these.
        for control in (self.lanes, *self.widths.values()):
            setattr(control, "preprocess", lambda payload: payload)  # noqa: B010
        self.shown_model = gr.Textbox(visible=False)  # the model that the other controls are set up for
        self.settings = {
            self.model,
            self.lanes,
            self.order,
            self.adapter,
            *self.widths.values(),
            self.max_rows,
            self.cap,
            self.temperature,
            self.top_k,
            self.top_p,
            self.seed,
        }
        self.inputs = self.settings | {self.prompt}
        self.outputs = [*self.inputs, *self.examples, self.new_problem, self.about, self.shown_model]

    def options(self, values: Values) -> RaceOptions:
        lanes = [name for name in TITLES if name in (values[self.lanes] or [])]
        if not lanes:
            raise InputError("Choose at least one lane under Settings.")
        return RaceOptions(
            lanes,
            {name: values[self.widths[name]] for name in lanes if name in self.widths},
            limits.whole_number("New tokens", values[self.cap] or 0, 1, self._config.max_new_tokens),
            limits.real_number("Temperature", values[self.temperature] or 0, 0, limits.MAX_TEMPERATURE),
            limits.whole_number("Top-k", values[self.top_k] or 0, 0, limits.MAX_TOP_K) or None,
            limits.real_number("Top-p", 1 if values[self.top_p] is None else values[self.top_p], 0, 1),
            limits.whole_number("Seed", values[self.seed] or 0, 0, limits.MAX_SEED),
            values[self.order],
            values[self.max_rows],
        )

    def properties(self, wanted: Json) -> dict[Any, Json]:
        """Each control's properties for a model, with the values in `wanted` and the model's defaults for the rest.

        What the model cannot do is not offered.
        """
        name = wanted.get("model") or self._config.default_model
        offer = self._config.hosted(name)
        profile, examples = offer.profile, examples_for(offer.profile)
        known = {key: value for key, value in wanted.items() if key in RaceOptions.__dataclass_fields__}
        options = replace(RaceOptions(max_new_tokens=self._config.default_new_tokens), **known)
        lanes = options.lanes(profile)
        widths = profile.widths | {lane.schedule: lane.width for lane in lanes}
        prompt = wanted.get("prompt")
        properties: dict[Any, Json] = {
            self.prompt: {"value": prompt if isinstance(prompt, str) else next(iter(examples.values()))},
            self.model: {"value": name},
            self.shown_model: {"value": name},
            self.lanes: {
                "choices": [(title, schedule) for schedule, title in TITLES.items() if schedule in profile.widths],
                "value": [lane.schedule for lane in lanes],
            },
            self.order: {"value": options.order, "visible": profile.any_order},
            self.adapter: {
                "value": bool(wanted.get("adapter", self._config.adapter_on)) and profile.optional_adapter,
                "visible": profile.optional_adapter,
            },
            self.max_rows: {"value": min(options.max_rows or profile.max_rows, 128)},
            self.cap: {"value": lanes[0].max_new_tokens},
            self.temperature: {"value": options.temperature},
            self.top_k: {"value": options.top_k or 0},
            self.top_p: {"value": options.top_p or 1},
            self.seed: {"value": options.seed},
            self.new_problem: {"visible": profile.classroom},
            self.about: {"value": _about(name, offer)},
        }
        for schedule, slider in self.widths.items():
            widest = max(2, profile.max_width(schedule))  # a slider needs two ends
            properties[slider] = {"value": widths.get(schedule, 1), "maximum": widest, "visible": schedule in widths}
        for button, label in zip_longest(self.examples, examples):
            properties[button] = {"value": label or "", "visible": label is not None}
        return properties

    def start_at_defaults(self) -> None:
        """Build the page with the default model's controls, so that it is right before any event has run."""
        for component, properties in self.properties({}).items():
            for key, value in properties.items():
                setattr(component, key, value)
            component.constructor_args.update(properties)

    def updates(self, wanted: Json) -> Values:
        return {component: gr.update(**properties) for component, properties in self.properties(wanted).items()}

    def switch_model(self, values: Values) -> Values:
        """A prompt that the visitor typed stays; an example makes way for one that suits the new model."""
        prompt, profile = values[self.prompt] or "", self._config.hosted(values[self.model]).profile
        is_example = any(prompt in examples.values() for examples in EXAMPLES.values())
        lanes = [name for name in values[self.lanes] or [] if name in profile.widths] or DEFAULT_SCHEDULES
        typed = None if is_example or not prompt.strip() else prompt
        updates = self.updates({"model": values[self.model], "schedules": lanes, "prompt": typed})
        for kept in (self.cap, self.temperature, self.top_k, self.top_p, self.seed):
            del updates[kept]
        return updates

    def example(self, number: int, model: str) -> str:
        prompts = list(examples_for(self._config.hosted(model).profile).values())
        return prompts[number % len(prompts)]


def _about(name: str, offer: HostedModel) -> str:
    # Gradio evaluates a template as a script, so only plain name characters may enter one.
    return f"<b>{re.sub(r'[^A-Za-z0-9._ -]', '_', name)}</b> {offer.about}"
