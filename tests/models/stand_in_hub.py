"""A loopback stand-in for the Hugging Face hub, and a made-up model small enough for any test."""

import hashlib
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c" * 40
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


class StandInHub:
    def __init__(self):
        self.repos = {}  # name: {file: bytes}, or an HTTP status
        self.sizes = {}  # file: the size to claim
        self.downloads = []
        self.flowing = threading.Event()  # while clear, downloads stall halfway
        self.flowing.set()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), lambda *args: _Handler(self, *args))
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.flowing.set()
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, hub, *args):
        self.hub = hub
        with suppress(ConnectionError):
            super().__init__(*args)

    def log_message(self, *args):
        pass

    def do_GET(self):
        owner, name, *rest = self.path.removeprefix("/api/models").strip("/").split("/")
        files = self.hub.repos.get(f"{owner}/{name}", 404) if owner != "api" else 404
        if isinstance(files, int):
            self.send_error(files)
        elif rest[0] == "tree":
            listing = [{"type": "file", "path": f, "size": 1, "oid": COMMIT} for f in files]
            self._answer(json.dumps(listing).encode())
        else:
            self._answer(files[rest[2]], rest[2])

    do_HEAD = do_GET

    def _answer(self, body, file=None):
        self.send_response(200)
        self.send_header("content-length", str(self.hub.sizes.get(file, len(body))))
        self.send_header("etag", hashlib.sha256(body).hexdigest())
        self.send_header("x-repo-commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2])
            if file:
                self.hub.downloads.append(file)
                self.hub.flowing.wait()
            self.wfile.write(body[len(body) // 2 :])


def tiny_model(**config):
    """A Llama with random weights and a token for each byte. It prints letters for ever."""
    import gguf.vocab
    import numpy as np

    vocabulary = {symbol: byte for byte, symbol in gguf.vocab.bytes_to_unicode().items()}
    specials = ["<|im_start|>", "<|im_end|>"]
    shapes = {"embed_tokens": (259, 64), "norm": (64,)}
    for part in ("input_layernorm", "post_attention_layernorm"):
        shapes[f"layers.0.{part}"] = (64,)
    for part in ("q", "k", "v", "o"):
        shapes[f"layers.0.self_attn.{part}_proj"] = (64, 64)
    for part in ("gate", "up", "down"):
        shapes[f"layers.0.mlp.{part}_proj"] = (64, 64)
    header, data, random = {}, b"", np.random.default_rng(0)
    for name, shape in shapes.items():
        values = random.normal(size=shape).astype("<f4")
        if name == "embed_tokens":
            values[: ord("a")] = values[ord("z") + 1 :] = 0
        stored = (values.view("<u4") >> 16).astype("<u2").tobytes()
        offsets = [len(data), len(data) + len(stored)]
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
        data += stored
    table = json.dumps(header).encode().ljust(4096)
    settings = {
        "model_type": "llama",
        "hidden_size": 64,
        "intermediate_size": 64,
        "num_attention_heads": 2,
        "num_hidden_layers": 1,
        "max_position_embeddings": 8192,
        "rms_norm_eps": 1e-5,
        "vocab_size": 259,
        "bos_token_id": 257,
        "eos_token_id": 258,
    }
    tokenizer = {
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "model": {"vocab": {**vocabulary, "~~": 256}, "merges": ["~ ~"]},
        "added_tokens": [
            {"id": 257 + n, "content": text, "special": True} for n, text in enumerate(specials)
        ],
    }
    return {
        "config.json": json.dumps({**settings, **config}).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": json.dumps({"chat_template": TEMPLATE}).encode(),
        "model.safetensors": len(table).to_bytes(8, "little") + table + data,
    }


def tiny_gguf(folder, template=TEMPLATE, special="<|im_start|>"):
    from selfmod.models.embedded.convert import convert

    files = tiny_model()
    files["tokenizer_config.json"] = json.dumps({"chat_template": template}).encode()
    files["tokenizer.json"] = files["tokenizer.json"].replace(b"<|im_start|>", special.encode())
    for name, content in files.items():
        (folder / name).write_bytes(content)
    list(convert("a/tiny", {file.name: file for file in folder.iterdir()}, folder / "tiny.gguf"))
    return folder / "tiny.gguf"
