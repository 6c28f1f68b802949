"""The sentence model. Its libraries are large and optional, so they are imported on first use."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

LEAST_COSINE = 0.36
AS_GOOD_AS_THE_BEST = 0.1
LEAST_KNOWN = 0.45


class SentenceModel:
    def __init__(self, name: str) -> None:
        # Both report on their use, unless told not to before they are imported.
        os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
        from fastembed.common import model_description as kinds
        from fastembed.text.custom_text_embedding import CustomTextEmbedding

        _fetch(name, "tokenizer.json")
        folder = str(_fetch(name, "tokenizer_config.json").parent)
        file = str(_fetch(name, "onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"))
        self.digest = hashlib.sha256(Path(file).read_bytes()).hexdigest()[:16]
        about = kinds.DenseModelDescription(file, kinds.ModelSource(name), file, "", "", 0, dim=0)
        CustomTextEmbedding.add_model(about, kinds.PoolingType.MEAN, normalization=True)
        self._onnx = CustomTextEmbedding(file, folder, threads=1, specific_model_path=folder)
        self._size = len(self.vector("a trial"))

    def vector(self, text: str) -> bytes:
        [found] = self._onnx.embed(text[:1000])
        return (found * 127).round().astype("int8").tobytes()

    def knows(self, text: str) -> bool:
        """Ids, and languages that it has not learnt, break into tiny pieces and all look alike."""
        tokenizer = self._onnx.tokenizer
        assert tokenizer
        pieces = [tokenizer.decode([each]).strip("# ") for each in tokenizer.encode(text).ids]
        known = sum(size for piece in pieces if (size := len(piece.encode())) > 3)
        return known > LEAST_KNOWN * len("".join(text.split()).encode())

    def related(self, text: str, stored: Sequence[bytes]) -> dict[int, float]:
        """By their index, the cosines of those related to the text. Each has one vector or more."""
        import numpy as np

        rows = np.frombuffer(b"".join(stored), "int8").reshape(-1, self._size)
        # `@` would copy them all as floats, and keep every core busy.
        cosines = np.einsum("ij,j", rows, np.frombuffer(self.vector(text), "int8") / 127**2)
        if (best := cosines.max(initial=0)) < LEAST_COSINE:
            return {}
        starts = np.cumsum([0, *map(len, stored[:-1])]) // self._size
        least = min(LEAST_COSINE, best - AS_GOOD_AS_THE_BEST)
        closest = enumerate(np.maximum.reduceat(cosines, starts).tolist())
        return {index: cosine for index, cosine in closest if cosine >= least}


def _fetch(name: str, *choices: str) -> Path:
    """The first of these files that the model has, in its folder or on the hub."""
    folder = Path(name).expanduser().absolute()
    for file in choices:
        try:
            path = folder / file if folder.is_dir() else _from_hub(name, file)
        except Exception as error:
            why = f"there is no folder at {folder}, and Hugging Face did not give {file}"
            raise FileNotFoundError(f"{why}: {error}") from None
        if path and path.exists():
            return path
    raise FileNotFoundError(f"{name} has no {' or '.join(choices)}")


def _from_hub(name: str, file: str) -> Path | None:
    """None only if the hub has said that there is no such file, which its cache remembers too.

    If an outage passed for that, two processes could load different files of one model.
    """
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        found = try_to_load_from_cache(name, file) or hf_hub_download(name, file)
    except errors.RemoteEntryNotFoundError:
        return None
    return Path(found) if isinstance(found, str) else None
