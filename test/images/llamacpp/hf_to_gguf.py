#!/usr/bin/env python3
"""Rewrite a Hugging Face checkpoint as one GGUF file, the format that llama.cpp loads.

llama.cpp's own converter knows every architecture but needs PyTorch, which is ten times the size
of this image. This one knows plain Llama and GPT-2 with a byte-level BPE tokenizer.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NotRequired, TypeAlias, TypedDict

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal
from numpy.typing import NDArray

Tensor: TypeAlias = NDArray[np.float32]


class LlamaConfig(TypedDict):
    num_hidden_layers: int
    max_position_embeddings: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    rms_norm_eps: float
    rope_theta: float
    rope_scaling: NotRequired[dict[str, float | str] | None]


class GPT2Config(TypedDict):
    n_layer: int
    n_ctx: int
    n_embd: int
    n_head: int
    layer_norm_epsilon: float


def read_tensors(model: Path) -> Iterator[tuple[str, Tensor]]:
    for shard in sorted(model.glob("*.safetensors")):
        with SafetensorsLocal(shard) as tensors:
            for name, tensor in tensors.items():
                raw = tensor.mmap_bytes()
                if tensor.dtype == "BF16":  # NumPy lacks it; it is the upper half of a float32.
                    values = (raw.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
                else:
                    values = raw.view({"F16": np.float16, "F32": np.float32}[tensor.dtype])
                yield name, np.asarray(values, dtype=np.float32).reshape(tensor.shape)


def add_tensor(out: gguf.GGUFWriter, names: gguf.TensorNameMap, name: str, values: Tensor) -> None:
    mapped = names.get_name(name, try_suffixes=(".weight", ".bias"))
    if mapped is None:
        sys.exit(f"hf-to-gguf: tensor {name} has no counterpart in GGUF")
    # llama.cpp wants norms, biases and positions in full precision.
    full = values.ndim == 1 or mapped.startswith("position_embd")
    out.add_tensor(mapped, np.ascontiguousarray(values, dtype=np.float32 if full else np.float16))


def add_llama(out: gguf.GGUFWriter, model: Path, config: LlamaConfig) -> None:
    if config.get("rope_scaling"):
        sys.exit("hf-to-gguf: rope_scaling is not supported; serve a ready-made GGUF file instead")
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_tokenizer_pre("smollm")

    head_size = config["hidden_size"] // config["num_attention_heads"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in read_tensors(model):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Transformers rotates the two halves of a head; llama.cpp rotates neighbouring rows.
            halves = values.reshape(-1, 2, head_size // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        add_tensor(out, names, name, values)


def add_gpt2(out: gguf.GGUFWriter, model: Path, config: GPT2Config) -> None:
    out.add_block_count(config["n_layer"])
    out.add_context_length(config["n_ctx"])
    out.add_embedding_length(config["n_embd"])
    out.add_feed_forward_length(4 * config["n_embd"])
    out.add_head_count(config["n_head"])
    out.add_layer_norm_eps(config["layer_norm_epsilon"])
    out.add_tokenizer_pre("gpt-2")

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    for name, values in read_tensors(model):
        if name.endswith((".attn.bias", ".attn.masked_bias")):  # The causal mask, not a weight.
            continue
        if name.endswith(("c_attn.weight", "c_proj.weight", "c_fc.weight")):
            values = values.T
        add_tensor(out, names, name, values)


def add_tokenizer(out: gguf.GGUFWriter, model: Path) -> None:
    tokenizer = json.loads((model / "tokenizer.json").read_bytes())
    special: dict[str, int] = {t["content"]: t["id"] for t in tokenizer["added_tokens"]}
    ids: dict[str, int] = tokenizer["model"]["vocab"] | special
    tokens = sorted(ids, key=ids.__getitem__)
    out.add_tokenizer_model("gpt2")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    gguf.SpecialVocab(model, load_merges=True).add_to_gguf(out)


def main(model: Path, target: Path) -> None:
    config = json.loads((model / "config.json").read_bytes())
    kind = config.get("model_type")
    if kind not in ("llama", "gpt2"):
        sys.exit(f"hf-to-gguf: model_type is {kind}; only llama and gpt2 are supported")
    out = gguf.GGUFWriter(target, kind)
    (add_llama if kind == "llama" else add_gpt2)(out, model, config)
    add_tokenizer(out, model)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: hf-to-gguf MODEL_DIRECTORY OUTPUT_FILE")
    main(Path(sys.argv[1]), Path(sys.argv[2]))
