"""Build a tiny checkpoint of each family of chat models, with that family's kind of config and tokenizer."""

import json

import tokenizers as tk
import torch
import transformers

TEXT = ["How deep is the pond behind the old mill?", "Answer in French, please.", "user assistant system 12 345"]
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)
HEADERS = (
    "{{ bos_token }}{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n{{ m.content | trim }}"
    "<|eot_id|>{% endfor %}<|start_header_id|>assistant<|end_header_id|>\n\n"
)
INSTRUCTIONS = (
    "{{ bos_token }}{% for m in messages %}{% if m.role == 'assistant' %} {{ m.content }}{{ eos_token }}"
    "{% else %}[INST] {{ m.content }} [/INST]{% endif %}{% endfor %}"
)
LLAMA3_ROPE = {
    "rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}  # fmt: skip
YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}


def sentencepiece(template, **settings):
    names = ["<unk>", "<s>", "</s>", *(f"<0x{b:02X}>" for b in range(256)), "▁", *map(chr, range(33, 127)), "▁t", "he"]
    model = tk.models.BPE({name: i for i, name in enumerate(names)}, [("▁", "t"), ("h", "e")], byte_fallback=True)
    tokenizer = tk.Tokenizer(model)
    tokenizer.normalizer = tk.normalizers.Sequence([tk.normalizers.Prepend("▁"), tk.normalizers.Replace(" ", "▁")])
    steps = [tk.decoders.Replace("▁", " "), tk.decoders.ByteFallback(), tk.decoders.Fuse(), tk.decoders.Strip(" ", 1)]
    tokenizer.decoder = tk.decoders.Sequence(steps)
    tokenizer.post_processor = tk.processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.add_special_tokens(names[:3])
    named = {"tokenizer_class": "LlamaTokenizer", "bos_token": "<s>", "eos_token": "</s>", "add_bos_token": True}
    return tokenizer, named | {"chat_template": template} | settings


def byte_level(kind, template, markers):
    tokenizer = tk.Tokenizer(tk.models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = tk.pre_tokenizers.ByteLevel(False), tk.decoders.ByteLevel()
    alphabet = sorted(tk.pre_tokenizers.ByteLevel.alphabet())
    tokenizer.train_from_iterator(TEXT, tk.trainers.BpeTrainer(vocab_size=290, initial_alphabet=alphabet))
    tokenizer.add_special_tokens(markers)
    named = {"bos_token": markers[0], "eos_token": markers[-1], "unk_token": None, "pad_token": None}
    return tokenizer, named | {"tokenizer_class": kind, "chat_template": template}


def chatml(kind):
    return byte_level(kind, CHATML, ["<|endoftext|>", "<|im_start|>", "<|im_end|>"])


def llama3():
    markers = ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]
    return byte_level("PreTrainedTokenizerFast", HEADERS, markers)


FAMILIES = {
    "llama2": ("llama", {"num_key_value_heads": 2}, lambda: sentencepiece(INSTRUCTIONS, legacy=True)),
    "llama3": ("llama", {"rope_theta": 5e5, "rope_scaling": LLAMA3_ROPE, "tie_word_embeddings": True}, llama3),
    "mistral": ("mistral", {"sliding_window": None}, lambda: sentencepiece(INSTRUCTIONS, legacy=False)),
    "qwen2": ("qwen2", {"sliding_window": 8, "use_sliding_window": False}, lambda: chatml("Qwen2Tokenizer")),
    "qwen2.5-yarn": ("qwen2", {"rope_theta": 1e6, "rope_scaling": YARN}, lambda: chatml("Qwen2Tokenizer")),
    "qwen3": ("qwen3", {"head_dim": 64}, lambda: chatml("Qwen2Tokenizer")),
    "smollm2": ("llama", {"rope_theta": 1e5, "tie_word_embeddings": True}, lambda: chatml("GPT2Tokenizer")),
    "no-template": ("llama", {}, lambda: sentencepiece(None)),
}
"""Each name maps to a model type, its own config settings, and a function that makes its tokenizer."""


def build(name, folder):
    """Save a tiny model of the named family, with random weights, in `folder`."""
    model_type, settings, make_tokenizer = FAMILIES[name]
    tokenizer, named = make_tokenizer()
    config = {
        "model_type": model_type, "vocab_size": tokenizer.get_vocab_size(), "hidden_size": 64, "intermediate_size": 96,
        "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 512,
        "rms_norm_eps": 1e-5, "eos_token_id": tokenizer.token_to_id(named["eos_token"]), "bos_token_id": None,
    } | settings  # fmt: skip
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.from_pretrained(folder))
    for key, weight in model.named_parameters():
        weight.data.normal_(1 if "norm" in key else 0, 0.2)  # This includes the biases, which would start at zero.
    model.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(config))  # Restore the form that the Hub has.
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(named))
    return folder
