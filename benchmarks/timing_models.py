"""Random-weight models on the architectures of Qwen3.5 and gpt-oss, with full-size vocabularies.

They have the samples' tokenizers and templates, and write words without end, so that a reply has
exactly the length that is asked for. A token depends mostly on the one before it. That changes no
cost, but keeps rounding from sending a reply another way.
"""

import zlib
from pathlib import Path

import gguf
import numpy as np

import resources

LAYERS, HEAD = 12, 64
_BYTE_TOKENS = 256


def _hybrid(width):
    heads, state, state_heads = width // HEAD, 128, width // 128
    values = state * state_heads
    both = {"attn_norm": (width,), "post_attention_norm": (width,), "ffn_down": (4 * width, width)}
    both |= {"ffn_gate": (width, 4 * width), "ffn_up": (width, 4 * width)}
    full = both | _attention(width) | {"attn_q": (width, 2 * heads * HEAD)}
    full |= {"attn_q_norm": (HEAD,), "attn_k_norm": (HEAD,)}
    recurrent = both | {"attn_qkv_gate": (width, 4 * values), "ssm_out": (values, width)}
    recurrent |= {"ssm_conv1d": (4, 3 * values), "ssm_beta_alpha": (width, 2 * state_heads)}
    recurrent |= {"ssm_a": (state_heads,), "ssm_dt.bias": (state_heads,), "ssm_norm": (state,)}
    metadata = {"feed_forward_length": 4 * width, "ssm.state_size": state, "ssm.inner_size": values}
    metadata |= {"ssm.group_count": state_heads, "ssm.time_step_rank": state_heads}
    metadata |= {"attention.recurrent_layers": [True, True, True, False] * (LAYERS // 4)}
    layers = [recurrent, recurrent, recurrent, full] * (LAYERS // 4)
    return resources.SAMPLE_THINK, 248_320, metadata, layers


def _sliding(width):
    experts = 16
    layer = {"attn_norm": (width,), "post_attention_norm": (width,), "attn_sinks": (width // HEAD,)}
    layer |= _attention(width) | {"ffn_gate_inp": (width, experts), "ffn_gate_inp.bias": (experts,)}
    layer |= {f"{name}.bias": shape[1:] for name, shape in _attention(width).items()}
    for name in ("ffn_gate_exps", "ffn_up_exps", "ffn_down_exps"):
        layer |= {name: (width, width, experts), f"{name}.bias": (width, experts)}
    metadata = {"feed_forward_length": width, "expert_feed_forward_length": width}
    metadata |= {"expert_count": experts, "expert_used_count": 4}
    return resources.SAMPLE_HARMONY, 201_088, metadata, [layer] * LAYERS


def _attention(width):
    square, narrow = (width, width), (width, width // 4)
    return {"attn_q": square, "attn_k": narrow, "attn_v": narrow, "attn_output": square}


KINDS = {"hybrid": _hybrid, "sliding": _sliding}


def make(kind, folder, scale=1):
    """About 350 MB at scale 1, and 5 to 12 GB at 8. A file that is there is used again."""
    path = Path(folder, f"timing-{kind}{f'-x{scale}' * (scale != 1)}.gguf")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        _write(draft := path.with_suffix(".partial"), 512 * scale, KINDS[kind])
        draft.rename(path)
    return path


def _write(path, width, kind):
    sample, vocabulary, metadata, layers = kind(width)
    fields = gguf.GGUFReader(sample).fields
    architecture = fields["general.architecture"].contents()
    metadata |= {"block_count": LAYERS, "embedding_length": width}
    metadata |= {"attention.head_count": width // HEAD, "attention.head_count_kv": width // 256}
    tokens, types = (fields[f"tokenizer.ggml.{n}"].contents() for n in ("tokens", "token_type"))
    words = [n for n in range(_BYTE_TOKENS, len(tokens)) if _is_word(tokens[n], types[n])]
    changes = {f"{architecture}.{key}": value for key, value in metadata.items()}
    padding = range(len(tokens), vocabulary)
    changes["tokenizer.ggml.tokens"] = tokens + [f"[PAD{n}]" for n in padding]
    changes["tokenizer.ggml.token_type"] = types + [gguf.TokenType.UNUSED.value] * len(padding)
    changes["general.file_type"] = gguf.LlamaFileType.MOSTLY_Q8_0.value

    writer = gguf.GGUFWriter(path, architecture, use_temp_file=True)
    for name, field in fields.items():
        if not name.startswith("GGUF.") and name != "general.architecture":
            writer.add_key_value(name, changes.get(name, field.contents()), *field.types[:2])
    _add(writer, "token_embd.weight", (width, vocabulary), 1)
    # Bytes, markers and padding stay improbable.
    likely = np.where(np.isin(np.arange(vocabulary), words), 8, 0.08) / np.sqrt(width)
    _add(writer, "output.weight", (width, vocabulary), likely)
    _add(writer, "output_norm.weight", (width,), 0)
    for number, layer in enumerate(layers):
        for name, shape in layer.items():
            suffix = "" if name.endswith((".bias", "ssm_a")) else ".weight"
            _add(writer, f"blk.{number}.{name}{suffix}", shape, 0.1 / np.sqrt(width))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _is_word(text, kind):
    return (
        kind == gguf.TokenType.NORMAL and text.lstrip("Ġ").isascii() and text.strip("Ġ").isalpha()
    )


def _add(writer, name, shape, spread):
    rng, shape = np.random.default_rng(zlib.crc32(name.encode())), shape[::-1]
    if "norm" in name or name.endswith("ssm_a"):
        writer.add_tensor(name, np.full(shape, 1 if "norm" in name else -1, np.float32))
    elif len(shape) == 1 or name.endswith((".bias", "conv1d.weight", "gate_inp.weight")):
        writer.add_tensor(name, rng.normal(0, spread, shape).astype(np.float32))
    else:  # A Q8_0 block is a half-precision scale and 32 signed bytes, whose spread is 74.
        blocks = rng.integers(0, 256, (*shape[:-1], shape[-1] // 32, 34), np.uint8)
        scales = np.broadcast_to(np.asarray(spread) / 74, shape[:-1]).astype(np.float16)
        blocks[..., :2] = scales[..., None, None].view(np.uint8)
        data = blocks.reshape(*shape[:-1], -1)
        writer.add_tensor(name, data, raw_dtype=gguf.GGMLQuantizationType.Q8_0)
