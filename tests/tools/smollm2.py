"""SmolLM2-135M-Instruct as a Q8_0 GGUF: the pretrained model of the end-to-end tests.

    python start.py --smollm2

llama.cpp's own converter needs torch. This writes the same model with NumPy and `gguf`, which are
imported late so that a test can import `SMOLLM2` cheaply.
"""

import json
import sys
from pathlib import Path

from tests.tools.cache import CACHE

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM2: Path = CACHE / "SmolLM2-135M-Instruct-Q8_0.gguf"


def make() -> Path:
    if not SMOLLM2.exists():
        source = download()
        print("Converting to GGUF", file=sys.stderr)
        SMOLLM2.parent.mkdir(parents=True, exist_ok=True)
        partial = SMOLLM2.with_suffix(".partial")
        convert(source, partial)
        partial.replace(SMOLLM2)
    return SMOLLM2


def download() -> Path:
    from huggingface_hub import snapshot_download

    files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    return Path(snapshot_download(REPOSITORY, allow_patterns=files))


def convert(source: Path, target: Path) -> None:
    import gguf

    config = read_json(source / "config.json")
    writer = gguf.GGUFWriter(target, "llama")
    add_architecture(writer, config)
    add_tokenizer(writer, config, source)
    add_tensors(writer, config, source / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_architecture(writer, config):
    import gguf

    writer.add_name(REPOSITORY.partition("/")[2])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def add_tokenizer(writer, config, source):
    from gguf import TokenType

    tokenizer = read_json(source / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [TokenType.CONTROL if t in special else TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_pad_token_id(config["pad_token_id"])
    writer.add_add_bos_token(False)
    writer.add_add_space_prefix(False)
    writer.add_chat_template(read_json(source / "tokenizer_config.json")["chat_template"])


def add_tensors(writer, config, weights):
    import gguf

    q8_0 = gguf.GGMLQuantizationType.Q8_0
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source_name, tensor in read_bfloat16_tensors(weights):
        if source_name.endswith("q_proj.weight"):
            tensor = interleave_rotary_halves(tensor, config["num_attention_heads"])
        elif source_name.endswith("k_proj.weight"):
            tensor = interleave_rotary_halves(tensor, config["num_key_value_heads"])
        name = names.get_name(source_name, try_suffixes=[".weight"])
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
        else:
            writer.add_tensor(name, gguf.quantize(tensor, q8_0), raw_dtype=q8_0)


def interleave_rotary_halves(weight, heads):
    """Transformers rotates a head's first half against its second; llama.cpp, adjacent rows."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def read_bfloat16_tensors(path):
    """Read a safetensors file directly: its own library cannot give NumPy a bfloat16."""
    import numpy as np

    data = memoryview(path.read_bytes())
    body = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(bytes(data[8:body]))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise ValueError(f"{name} is {entry['dtype']}, not BF16")
        start, end = entry["data_offsets"]
        upper_halves = np.frombuffer(data[body + start : body + end], "<u2")
        yield name, (upper_halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


if __name__ == "__main__":
    try:
        print(make())
    except OSError as error:
        sys.exit(f"Could not make the SmolLM2 file: {error}")
