"""Fetches an ONNX embedding model, and runs it."""

import contextlib
import functools
import hashlib
import json
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

from studio.plugins.knowledge.scanning import located
from studio.sdk import StudioError

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER, _POOLING, _LENGTHS = "tokenizer.json", "1_Pooling/config.json", "sentence_bert_config.json"
_PROMPTS, _ORIGIN = "config_sentence_transformers.json", "config.json"
_MOST_TOKENS = 512
_POOLS: dict[str, Callable[[Any], Any]] = {
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=0) / len(tokens) ** 0.5,
    "weightedmean": lambda tokens: np.average(tokens, axis=0, weights=np.arange(1, len(tokens) + 1)),
    "lasttoken": lambda tokens: tokens[-1],
}
_FLAG_ENDS = {"cls": "cls_token", "max": "max_tokens", "mean": "mean_tokens", "weightedmean": "weightedmean_tokens"}
"""Older settings have a flag for each mode, whose name may end differently."""
_SEARCHING = "Represent this sentence for searching relevant passages: "
_FAMILIES = {
    r"(?<![a-z0-9])e5-(small|base|large)(?!-instruct)": ("mean", "query: ", "passage: "),
    r"nomic-embed-text": ("mean", "search_query: ", "search_document: "),
    r"bge-(small|base|large)-en|arctic-embed-(xs|s|m|l)(?!-v2)|mxbai-embed-large": ("cls", _SEARCHING, ""),
    r"bge-": ("cls", "", ""),
}
"""The pooling and the prefixes of models whose files often leave them out."""
_loading = threading.Lock()


def encoder_for(name: str, folder: Path) -> "Encoder":
    with _loading:
        place = located(folder, name)
        if not place.is_dir():
            if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
                raise StudioError(f"there is no folder {place} with an embedding model")
            place = _downloaded(name)
        if (weights := _weights_in(place)) is None:
            raise StudioError(f"the embedding model '{name}' needs {_TOKENIZER}, and {' or '.join(_WEIGHTS)}")
        try:
            files = (place / each for each in (weights, _TOKENIZER, _POOLING, _LENGTHS, _PROMPTS))
            return _loaded(name, place, weights, tuple(file.stat().st_mtime_ns for file in files if file.is_file()))
        except Exception as error:  # Neither library has a base class for its errors.
            raise StudioError(f"the embedding model '{name}' in {place} cannot be loaded: {error}") from None


def _weights_in(place: Path) -> Path | None:
    found = (place / name for name in _WEIGHTS if (place / name).is_file() and (place / _TOKENIZER).is_file())
    return next(found, None)


def _downloaded(name: str) -> Path:
    """A model that is already here is used without asking the hub."""
    from huggingface_hub import snapshot_download

    wanted = [*_WEIGHTS, *(f"{each}_data" for each in _WEIGHTS), _TOKENIZER, _POOLING, _LENGTHS, _PROMPTS, _ORIGIN]
    with contextlib.suppress(Exception):
        if _weights_in(place := Path(snapshot_download(name, allow_patterns=wanted, local_files_only=True))):
            return place
    try:
        return Path(snapshot_download(name, allow_patterns=wanted))
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        advice = "Check its name and the network, or set model_name to a folder that holds it"
        raise StudioError(f"the embedding model '{name}' could not be downloaded ({reason}). {advice}") from None


@functools.lru_cache(maxsize=2)
def _loaded(name: str, place: Path, weights: Path, _changed: tuple[int, ...]) -> "Encoder":
    return Encoder(name, place, weights)


class Encoder:
    def __init__(self, name: str, place: Path, weights: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # It would hold idle cores.
        self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(place / _TOKENIZER).compile()
        longest = min(_setting(place / _LENGTHS, "max_seq_length") or _MOST_TOKENS, _MOST_TOKENS)
        self._truncation = Truncation(max_length=longest)
        known_as = f"{Path(name).name} {_setting(place / _ORIGIN, '_name_or_path')}".lower()
        pool, query, passage = next((v for k, v in _FAMILIES.items() if re.search(k, known_as)), ("mean", "", ""))
        self._pools = _pooling(place / _POOLING) or [pool]
        prompts = _setting(place / _PROMPTS, "prompts") or {}
        usual = prompts.get(_setting(place / _PROMPTS, "default_prompt_name"), "")
        self.query_prefix: str = prompts.get("query") or usual or query
        self.passage_prefix: str = next(
            filter(None, map(prompts.get, ("document", "passage", "corpus"))), usual or passage
        )
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self.identity = [_digest(weights), _digest(place / _TOKENIZER), longest, self._pools]

    def encode(self, text: str) -> Any:
        """One text at a time: on a processor that is as quick as a batch, which would need padding."""
        ids = np.array([self._tokenizer.encode(text, padding=None, truncation=self._truncation).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        known["position_ids"] = np.arange(ids.shape[1], dtype=np.int64)[None]
        try:
            given = {each.name: known[each.name] for each in self._session.get_inputs()}
            ((result,),) = self._session.run([self._output], given)
        except Exception as error:
            raise StudioError(f"the embedding model cannot be run: {error}") from None
        return result if result.ndim == 1 else np.concatenate([_POOLS[name](result) for name in self._pools])


def _pooling(file: Path) -> list[str]:
    named = _setting(file, "pooling_mode") or [
        name for name in _POOLS if _setting(file, f"pooling_mode_{_FLAG_ENDS.get(name, name)}")
    ]
    modes = [named] if isinstance(named, str) else list(named)
    if unknown := [mode for mode in modes if mode not in _POOLS]:
        raise ValueError(f"its pooling mode '{unknown[0]}' is none of {', '.join(_POOLS)}")
    return modes


def _setting(file: Path, key: str) -> Any:
    return json.loads(file.read_bytes()).get(key) if file.is_file() else None


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
