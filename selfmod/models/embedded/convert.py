"""Safetensors to GGUF, for the Llama and SmolLM3 layouts. Runs in the fetcher's process."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray

from selfmod.errors import SetupError
from selfmod.models.interface import Progress

Json = dict[str, Any]  # a file of the repository, in the layout of transformers
_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}
_STORED = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_SMALL_MODEL = 500_000_000  # parameters; four bits would ruin it and save little
_VALUES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Description:
    """What a repository's small files say about its model."""

    config: Json
    tokenizer: Json
    pre_tokenizer: str
    template: str


@dataclass(frozen=True)
class Tensor:
    """A tensor as it is stored, mapped from its file."""

    name: str
    dtype: str
    values: NDArray[Any]


def convert(repo: str, files: Mapping[str, Path], output: Path) -> Iterator[Progress]:
    """Write the model in `files`, which are by name, to `output` as a quantised GGUF file."""
    model = describe_model(repo, files)
    config = model.config
    architecture = _ARCHITECTURES[config["model_type"]]
    writer = gguf.GGUFWriter(output, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_name(repo)
    _add_shape(writer, config)
    _add_tokenizer(writer, model)
    shards = [path for name, path in files.items() if name.endswith(".safetensors")]
    tensors = [tensor for shard in shards for tensor in _read_tensors(repo, shard)]
    small = sum(tensor.values.size for tensor in tensors) < _SMALL_MODEL
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for tensor in tensors:
        if (name := names.get_name(tensor.name, try_suffixes=(".weight",))) is None:
            raise _unconvertible(repo, f"it has a tensor called {tensor.name}")
        kind = _kind(tensor, small)
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        size = tensor.values.size // block * block_bytes
        writer.add_tensor_info(name, tensor.values.shape, np.dtype(np.float32), size, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    done, total = 0, sum(tensor.values.nbytes for tensor in tensors)
    for tensor in tensors:
        yield Progress(f"Converting {repo}", done, total, in_bytes=True)
        writer.write_tensor_data(_quantise(tensor, _kind(tensor, small), config))
        done += tensor.values.nbytes
    writer.close()
    yield Progress(f"Converting {repo}", done, total, in_bytes=True)


def describe_model(repo: str, files: Mapping[str, Path]) -> Description:
    """Read the small files. Raises SetupError for a model that would not come out right."""
    config = json.loads(files["config.json"].read_bytes())
    tokenizer = json.loads(files["tokenizer.json"].read_bytes())
    if "chat_template.jinja" in files:
        template = files["chat_template.jinja"].read_text(encoding="utf-8")
    else:
        template = json.loads(files["tokenizer_config.json"].read_bytes()).get("chat_template")
    if config.get("model_type") not in _ARCHITECTURES:
        raise _unconvertible(repo, f"its architecture is {config.get('model_type')}")
    for feature in ("rope_scaling", "attention_bias", "mlp_bias", "quantization_config"):
        if config.get(feature):
            raise _unconvertible(repo, f"it uses {feature}")
    if not (pre_tokenizer := _pre_tokenizer(tokenizer)):
        raise _unconvertible(repo, "its tokenizer is of an unknown kind")
    if not isinstance(template, str):
        raise _unconvertible(repo, "it has no chat template")
    return Description(config, tokenizer, pre_tokenizer, template)


def _unconvertible(repo: str, reason: str) -> SetupError:
    return SetupError(
        f"selfmod cannot convert {repo}, as {reason}; name a repository with a GGUF file of it."
    )


def _pre_tokenizer(tokenizer: Json) -> str | None:
    """llama.cpp's name for the way this tokenizer splits text."""
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    kinds = [step["type"] for step in steps]
    if kinds == ["Digits", "ByteLevel"]:
        return "smollm"
    if kinds == ["Split", "ByteLevel"] and r"\p{N}{1,3}" in steps[0]["pattern"].get("Regex", ""):
        return "smaug-bpe"
    return None


def _add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    rope = config.get("rope_parameters") or config
    writer.add_rope_freq_base(rope.get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(writer: gguf.GGUFWriter, model: Description) -> None:
    size = model.config["vocab_size"]
    tokens = [f"[PAD{number}]" for number in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for text, number in model.tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = text, gguf.TokenType.NORMAL
    for added in model.tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    merges = model.tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(model.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    end = model.config["eos_token_id"]
    writer.add_eos_token_id(end[-1] if isinstance(end, list) else end)
    if (start := model.config.get("bos_token_id")) is not None:
        writer.add_bos_token_id(start)
    writer.add_add_bos_token(False)  # a chat template that wants one writes it
    writer.add_chat_template(model.template)


def _read_tensors(repo: str, shard: Path) -> Iterator[Tensor]:
    with shard.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    header.pop("__metadata__", None)
    data = np.memmap(shard, np.uint8, "r", start)
    for name, entry in header.items():
        if entry["dtype"] not in _STORED:
            raise _unconvertible(repo, f"it stores weights as {entry['dtype']}")
        first, last = entry["data_offsets"]
        values = np.asarray(data[first:last]).view(_STORED[entry["dtype"]])
        yield Tensor(name, entry["dtype"], values.reshape(entry["shape"]))


def _kind(tensor: Tensor, small: bool) -> Kind:
    if tensor.values.ndim == 1 or tensor.values.shape[-1] % 32:
        return Kind.F32
    vocabulary = "embed_tokens" in tensor.name or "lm_head" in tensor.name
    return Kind.Q8_0 if small or vocabulary else Kind.Q4_0


def _quantise(tensor: Tensor, kind: Kind, config: Json) -> NDArray[Any]:
    values = tensor.values
    heads = config["num_attention_heads"]
    if tensor.name.endswith("q_proj.weight"):
        values = _interleave(values, heads)
    elif tensor.name.endswith("k_proj.weight"):
        values = _interleave(values, config.get("num_key_value_heads") or heads)
    rows = values.reshape(-1, values.shape[-1])
    parts = np.array_split(rows, math.ceil(rows.size / _VALUES_AT_ONCE))
    return np.concatenate([gguf.quantize(_widen(part, tensor.dtype), kind) for part in parts])


def _interleave(weights: NDArray[Any], heads: int) -> NDArray[Any]:
    """The rows in llama.cpp's order: it rotates neighbours, where transformers pairs half-heads."""
    return weights.reshape(heads, 2, -1, weights.shape[-1]).swapaxes(1, 2).reshape(weights.shape)


def _widen(values: NDArray[Any], dtype: str) -> NDArray[np.float32]:
    if dtype == "BF16":  # the top half of a float32
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)
