"""The real sentence model, fetched once into the developer's Hugging Face cache."""

from functools import cache
from pathlib import Path

MODEL = "Xenova/all-MiniLM-L6-v2"


@cache
def model_folder():
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(MODEL, allow_patterns=["*.json", "onnx/model_quantized.onnx"]))
