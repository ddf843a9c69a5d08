"""A Hugging Face config.json: every projection of the model, at given numbers of tokens."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from generators.element_types import element_type
from generators.errors import InputError
from generators.importers.flags import Flags
from generators.importers.reading import EXCERPT_LENGTH, Fields, LineError, Reading, excerpt
from generators.options import MAX_SIZE

DEFAULT_TOKENS = (1, 512)  # Decode and prefill.


class _Model:
    def __init__(self, values: dict[str, Any], kind: str) -> None:
        self.values = values
        self.kind = kind
        self.notes: list[str] = []

    def size(self, key: str, default: int | None = None) -> int:
        value = self.values.get(key)
        if value is None and default is None:
            raise InputError(f"the config of this {self.kind} model has no {key!r}; add it")
        value = default if value is None else value
        if type(value) is not int or not 0 < value <= MAX_SIZE:
            raise InputError(f"{key!r} must be a whole number from 1 to {MAX_SIZE}, not {_as_written(value)}")
        return value

    def switch(self, key: str) -> bool:
        value = self.values.get(key)
        if not isinstance(value, bool | None):
            raise InputError(f"{key!r} must be true or false, not {_as_written(value)}")
        return bool(value)

    def activation(self, name: object) -> Fields:
        if name != "relu":
            self.notes.append(f"dropped the activation {excerpt(str(name).upper())}")
        return {"relu": name == "relu"}


def _as_written(value: object) -> str:
    return json.dumps(value)[:EXCERPT_LENGTH]


def _linear(inputs: int, outputs: int, *, bias: bool = False) -> Fields:
    """torch.nn.Linear stores its weight as outputs × inputs."""
    return {"N": outputs, "K": inputs, "tA": "N", "tB": "T", "bias": bias}


def _llama(model: _Model) -> Iterator[Fields]:
    hidden, inner = model.size("hidden_size"), model.size("intermediate_size")
    heads = model.size("num_attention_heads")
    if model.values.get("head_dim") is None and hidden % heads:
        raise InputError(f"hidden_size, {hidden}, is no multiple of {heads} heads; add 'head_dim'")
    # Gemma and Qwen3 have a default of their own, so it cannot be derived for them.
    default_head_width = None if model.kind.startswith(("gemma", "qwen3")) else hidden // heads
    head_width = model.size("head_dim", default=default_head_width)
    query_width = heads * head_width
    key_width = model.size("num_key_value_heads", default=heads) * head_width
    attention_bias, mlp_bias = model.switch("attention_bias"), model.switch("mlp_bias")
    activation = model.activation(model.values.get("hidden_activation") or model.values.get("hidden_act", "silu"))
    if model.kind == "phi3":
        yield _linear(hidden, query_width + 2 * key_width)  # Q, K and V in one
        yield _linear(query_width, hidden)  # O
        yield _linear(hidden, 2 * inner)  # Gate and up in one
    else:
        qkv_bias = attention_bias or model.kind == "qwen2"
        yield _linear(hidden, query_width, bias=qkv_bias)  # Q
        yield _linear(hidden, key_width, bias=qkv_bias)  # K and V
        yield _linear(query_width, hidden, bias=attention_bias)  # O
        if model.kind == "mixtral":
            yield _linear(hidden, model.size("num_local_experts"))  # Router
        yield _linear(hidden, inner, bias=mlp_bias) | activation  # Gate
        yield _linear(hidden, inner, bias=mlp_bias)  # Up
    yield _linear(inner, hidden, bias=mlp_bias)  # Down
    yield _linear(hidden, model.size("vocab_size"))


def _bert(model: _Model) -> Iterator[Fields]:
    if model.kind == "distilbert":
        hidden, inner = model.size("dim"), model.size("hidden_dim")
        activation = model.values.get("activation", "gelu")
    else:
        hidden, inner = model.size("hidden_size"), model.size("intermediate_size")
        activation = model.values.get("hidden_act", "gelu")
    yield _linear(hidden, hidden, bias=True)  # Q, K, V and O
    yield _linear(hidden, inner, bias=True) | model.activation(activation)  # Up
    yield _linear(inner, hidden, bias=True)  # Down
    yield _linear(hidden, model.size("vocab_size"), bias=True)
    labels = model.values.get("id2label")
    if isinstance(labels, dict) and labels and "Classification" in str(model.values.get("architectures")):
        yield _linear(hidden, len(labels), bias=True)


def _gpt2(model: _Model) -> Iterator[Fields]:
    def conv1d(inputs: int, outputs: int) -> Fields:
        """Its weight is inputs × outputs."""
        return _linear(inputs, outputs, bias=True) | {"tB": "N"}

    hidden = model.size("n_embd")
    inner = model.size("n_inner", default=4 * hidden)
    yield conv1d(hidden, 3 * hidden)  # Q, K and V in one
    yield conv1d(hidden, hidden)  # O
    if model.switch("add_cross_attention"):
        yield conv1d(hidden, 2 * hidden)  # K and V in one
    yield conv1d(hidden, inner) | model.activation(model.values.get("activation_function", "gelu_new"))  # Up
    yield conv1d(inner, hidden)  # Down
    yield _linear(hidden, model.size("vocab_size"))


def _t5(model: _Model) -> Iterator[Fields]:
    hidden, inner = model.size("d_model"), model.size("d_ff")
    attention = model.size("num_heads") * model.size("d_kv")
    projection = str(model.values.get("feed_forward_proj", "relu" if model.kind == "t5" else "gated-gelu"))
    yield _linear(hidden, attention)  # Q, K and V
    yield _linear(attention, hidden)  # O
    yield _linear(hidden, inner) | model.activation(projection.removeprefix("gated-"))  # Up, or the gate
    if projection.startswith("gated-"):
        yield _linear(hidden, inner)  # Up
    yield _linear(inner, hidden)  # Down
    yield _linear(hidden, model.size("vocab_size"))


# Only listed types are read: many others have Llama's keys and different projections.
_FAMILIES: dict[str, Callable[[_Model], Iterator[Fields]]] = {
    **dict.fromkeys(("llama", "mistral", "mixtral", "qwen2", "qwen3", "phi3", "olmo", "olmo2"), _llama),
    **dict.fromkeys(("gemma", "gemma2", "gemma3_text", "granite"), _llama),
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "camembert", "distilbert"), _bert),
    "gpt2": _gpt2,
    **dict.fromkeys(("t5", "mt5", "umt5"), _t5),
}


def read_model(text: str, flags: Flags) -> Reading:
    outer = _document(text)
    nested = outer.get("text_config")
    values = nested if isinstance(nested, dict) else outer
    model = _Model(values, _kind(values))
    if values is not outer:
        model.notes.append("skipped everything outside text_config")
    if outer.get("quantization_config") or values.get("quantization_config"):
        model.notes.append("dropped quantization_config; ask for quantized types with --dtype")
    types: Fields = {}
    if not flags.dtypes:
        name = _dtype(values) or _dtype(outer)
        if not name:
            model.notes.append("assumed f16, as the config has no dtype; choose another with --dtype")
        types["operand_element_type"] = element_type(name or "f16").name
    projections = list(_FAMILIES[model.kind](model))
    flags.used.add("--tokens")
    gemms = []
    for tokens in flags.tokens or DEFAULT_TOKENS:
        gemms += [{"M": tokens} | projection | types for projection in projections]
    return Reading(gemms, model.notes)


def _dtype(values: dict[str, Any]) -> object:
    return values.get("dtype") or values.get("torch_dtype")


def _document(text: str) -> dict[str, Any]:
    try:
        document: dict[str, Any] = json.loads(text)
    except json.JSONDecodeError as error:
        raise LineError(error.lineno, f"not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        raise InputError("not valid JSON: a number is too long, or the nesting too deep") from None
    return document


def _kind(values: dict[str, Any]) -> str:
    kind = values.get("model_type")
    if kind is None and isinstance(classes := values.get("architectures"), list) and classes:
        # LlamaForCausalLM, BertModel, GPT2LMHeadModel.
        kind = str(classes[0]).split("For")[0].removesuffix("Model").removesuffix("LMHead").lower()
    if kind is None:
        raise InputError("JSON, but not a Hugging Face config.json: it has no 'model_type'")
    if not isinstance(kind, str) or kind not in _FAMILIES:
        raise InputError(f"model_type {excerpt(kind)} is not one that is read: {', '.join(_FAMILIES)}")
    return kind
