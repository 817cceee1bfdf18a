"""Trees of dataclasses and arrays to bytes and back, in safetensors, so that nothing is pickled."""

import dataclasses
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from safetensors import numpy as safetensors

from shiftwatch_stats.device import default_device
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.events import Array

FORMAT = 1


def pack(root: object) -> bytes:
    arrays: dict[str, Array] = {}

    def walk(item: Any) -> Any:
        if isinstance(item, torch.Tensor):
            return {"tensor": walk(item.cpu().numpy())}
        if isinstance(item, np.ndarray):
            key = str(len(arrays))
            arrays[key] = np.ascontiguousarray(item)
            return {"array": key}
        if isinstance(item, BaseModel):
            return {"type": type(item).__name__, "fields": walk(item.model_dump(mode="json"))}
        if dataclasses.is_dataclass(item):
            fields = {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
            return {"type": type(item).__name__, "fields": walk(fields)}
        if isinstance(item, dict):
            return {"mapping": {key: walk(value) for key, value in item.items()}}
        if isinstance(item, tuple):
            return {"tuple": [walk(value) for value in item]}
        if isinstance(item, list):
            return [walk(value) for value in item]
        return item.item() if isinstance(item, np.generic) else item

    tree = json.dumps({"format": FORMAT, "root": walk(root)}).encode()
    return safetensors.save({**arrays, "tree": np.frombuffer(tree, np.uint8)})


def unpack(data: bytes, types: Iterable[type]) -> Any:
    """Rebuild a tree out of these types, with its tensors on the default device."""
    arrays, by_name = safetensors.load(data), {kind.__name__: kind for kind in types}
    tree = json.loads(arrays["tree"].tobytes())
    if tree["format"] > FORMAT:
        raise InputError(
            f"This was stored in format {tree['format']}, and this Shiftwatch reads up to "
            f"{FORMAT}. Upgrade Shiftwatch."
        )

    def walk(item: Any) -> Any:
        match item:
            case {"tensor": array}:
                return torch.from_numpy(walk(array)).to(default_device())
            case {"array": key}:
                return arrays[key]
            case {"type": name, "fields": fields}:
                return by_name[name](**walk(fields))
            case {"mapping": mapping}:
                return {key: walk(value) for key, value in mapping.items()}
            case {"tuple": values}:
                return tuple(map(walk, values))
            case list():
                return [walk(value) for value in item]
        return item

    return walk(tree["root"])
