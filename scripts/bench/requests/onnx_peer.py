"""One process of ONNX Runtime behind uvicorn, to compare with `edl serve`. Arguments: MODEL SOCKET.

It is set up for speed: a bare ASGI function, uvloop, httptools and orjson, no log, and inputs that
are bound once. It checks nothing, and takes only requests of one record.
"""

import socket
import sys
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np
import onnxruntime
import orjson
import uvicorn
from click_model import COUNTS, IDS
from xxhash import xxh3_64_intdigest

Message = dict[str, Any]


class Peer:
    """The ASGI application."""

    def __init__(self, model: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # There is a process for each core.
        self.session = onnxruntime.InferenceSession(model, options)
        self.ids = np.zeros(len(IDS), np.uint64)
        self.numbers = np.zeros((1, len(COUNTS)), np.float32)
        inputs: dict[str, Any] = {"ids": self.ids.view(np.int64), "numbers": self.numbers}
        is_fused = len(self.session.get_inputs()) == len(inputs)
        if not is_fused:  # `edl export` has an input for each column.
            inputs = {f"{name}_hash": inputs["ids"][i : i + 1] for i, name in enumerate(IDS)}
            inputs |= {name: self.numbers[0, i : i + 1] for i, name in enumerate(COUNTS)}
        self.probabilities = np.zeros((1, 1 if is_fused else 2), np.float32)

        self.binding = self.session.io_binding()
        for name, array in inputs.items():
            self.binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        out = self.probabilities
        self.binding.bind_output("probabilities", "cpu", 0, out.dtype, out.shape, out.ctypes.data)

    async def __call__(
        self,
        _scope: Message,
        receive: Callable[[], Awaitable[Message]],
        send: Callable[[Message], Awaitable[None]],
    ) -> None:
        """Answer one request."""
        body, more = b"", True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body += message["body"]
            more = message["more_body"]
        (record,) = orjson.loads(body)["records"]
        self.ids[:] = [xxh3_64_intdigest(record[name].encode()) for name in IDS]
        self.numbers[:] = [record[name] for name in COUNTS]
        self.session.run_with_iobinding(self.binding)
        answer = orjson.dumps({"predictions": [{"probability": float(self.probabilities[0, -1])}]})
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": answer})


def main() -> None:
    """Load the model, say so, and serve."""
    config = uvicorn.Config(
        Peer(sys.argv[1]),
        interface="asgi3",
        loop="uvloop",
        http="httptools",
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
    print("loaded", flush=True)
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[2]))])


if __name__ == "__main__":
    main()
