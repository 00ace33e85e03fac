"""Downloading the embedding model and converting it for CTranslate2. Runs in the indexer.

CTranslate2's own converter needs torch, so the weights are put in their places here.
"""

import fcntl
import json
import os
import shutil
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (teaches numpy the weights' type, bfloat16)
import msgspec
import numpy as np
from ctranslate2.specs import Activation, TransformerEncoderModelSpec, TransformerEncoderSpec
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from selfmod.recall import model
from selfmod.recall.embedder import VOCABULARY_FILE, Embedder, Vocabulary

_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_POSITIONS = 512


def fetch() -> None:
    """Put the model in its folder, unless another process does so first."""
    target = model.folder()
    work = target.with_suffix(".download")
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if model.is_present():
            return
        shutil.rmtree(work, ignore_errors=True)
        (result := work / "converted").mkdir(parents=True)
        try:
            for name in _FILES:
                hf_hub_download(model.REPO, name, revision=model.REVISION, local_dir=work)
            _convert(work, result)
            Embedder(result).embed(["If this processor cannot run it, no turn will try to."])
            for path in result.iterdir():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            result.rename(target)
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _convert(source: Path, result: Path) -> None:
    config, tokenizer = (json.loads((source / name).read_bytes()) for name in _FILES[:2])
    stored = load_file(source / _FILES[2])
    weights = {name.removesuffix(".weight"): stored[name].astype(np.float32) for name in stored}
    spec = TransformerEncoderModelSpec(_encoder(config, weights))
    spec.register_vocabulary(list(map(str, range(config["vocab_size"]))))  # it is given numbers
    spec.config.unk_token = str(config["pad_token_id"])
    spec.config.layer_norm_epsilon = config["norm_eps"]
    spec.validate()
    spec.optimize("int8")
    spec.save(str(result))
    (result / VOCABULARY_FILE).write_bytes(msgspec.msgpack.encode(_vocabulary(config, tokenizer)))


def _encoder(config: dict[str, Any], weights: dict[str, Any]) -> Any:
    """A ModernBERT as CTranslate2's encoder, which differs in two ways that move a vector little.

    Every layer attends to the whole text, where some should see only 64 tokens each way. And the
    first layer normalises its input, which is normalised already, so that is scaled to match.
    """
    width, table = config["hidden_size"], weights["embeddings.tok_embeddings"]
    scale = np.sqrt(np.mean(weights["embeddings.norm"] ** 2))
    weights = weights | {"layers.0.attn_norm": np.full(width, scale, np.float32)}

    def set_norm(norm: Any, name: str) -> None:
        norm.gamma, norm.beta = weights[name], np.zeros(width, np.float32)

    encoder = TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        activation=Activation.SWISH,
        layernorm_embedding=True,
        ffn_glu=True,
        rotary_dim=0,  # all of them
        rotary_interleave=False,
    )
    encoder.embeddings[0].weight, encoder.scale_embeddings = table, False
    encoder.position_encodings.encodings = np.zeros((_POSITIONS, width), np.float32)
    set_norm(encoder.layernorm_embedding, "embeddings.norm")
    set_norm(encoder.layer_norm, "final_norm")
    for number, layer in enumerate(encoder.layer):
        name, attention, ffn = f"layers.{number}", layer.self_attention, layer.ffn
        reach = "local" if number % config["global_attn_every_n_layers"] else "global"
        attention.rotary_base = np.float32(config[f"{reach}_rope_theta"])
        set_norm(attention.layer_norm, f"{name}.attn_norm")
        attention.linear[0].weight = weights[f"{name}.attn.Wqkv"]
        attention.linear[1].weight = weights[f"{name}.attn.Wo"]
        set_norm(ffn.layer_norm, f"{name}.mlp_norm")
        ffn.linear_0.weight, ffn.linear_0_noact.weight = np.split(weights[f"{name}.mlp.Wi"], 2)
        ffn.linear_1.weight = weights[f"{name}.mlp.Wo"]
    return encoder


def _vocabulary(config: dict[str, Any], tokenizer: dict[str, Any]) -> Vocabulary:
    # The file spells each unprintable byte as a character from U+0100 on.
    unprintable = [*range(33), *range(127, 161), 173]
    to_bytes = dict(enumerate(unprintable, 256))
    ranks = {
        token.translate(to_bytes).encode("latin-1"): rank
        for token, rank in tokenizer["model"]["vocab"].items()
    }
    size = config["vocab_size"]
    for byte in range(256):  # tiktoken needs them all
        ranks.setdefault(bytes([byte]), size + byte)
    pattern = tokenizer["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"]
    return Vocabulary(pattern, ranks, config["cls_token_id"], config["sep_token_id"], size)
