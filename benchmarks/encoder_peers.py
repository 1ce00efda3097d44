"""sentence-transformers' CPU backends, each as a function from texts to the seconds that they take.

Its ONNX backend needs an older transformers than snasa does. So it is installed into a folder of
its own. Each backend runs in a process of its own, which is this file, since together they would
not fit in memory.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

PACKAGES = [
    "sentence-transformers==5.7.0", "optimum-onnx==0.1.0", "optimum==2.1.0",
    "transformers==4.57.6", "tokenizers==0.22.2", "huggingface-hub==0.36.2",
]  # fmt: skip
# Its quantization for AVX-512 runs on any x86 CPU, and can be faster there than the one for AVX2.
QUANTIZATIONS = {"avx2": "model_quint8_avx2.onnx", "avx512": "model_qint8_avx512.onnx"}
BACKENDS = ["PyTorch", "bfloat16", "ONNX", *(f"ONNX int8 for {one}" for one in QUANTIZATIONS)]


@contextmanager
def running(backend, name, store, threads):
    """Gives `seconds(texts, batch_size)`. Exported models are kept in `store`."""
    packages = store / "peers-onnx"
    if not packages.is_dir():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.check_call([*pip, "--target", packages, *PACKAGES])
    folder = store / "exported" / Path(name).name
    command = [sys.executable, __file__, backend, name, folder, str(threads)]
    environment = os.environ | {"PYTHONPATH": str(packages), "ORT_DISABLE_TELEMETRY": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as process:

        def seconds(*request):
            print(json.dumps(request), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield seconds


def load(backend, name, folder, threads):
    import onnxruntime
    from sentence_transformers import SentenceTransformer, export_dynamic_quantized_onnx_model

    if backend == "PyTorch":
        return SentenceTransformer(name, device="cpu")
    if backend == "bfloat16":
        return SentenceTransformer(name, device="cpu").bfloat16()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads

    def onnx(source, **chosen):
        settings = {"session_options": options, "provider": "CPUExecutionProvider", **chosen}
        return SentenceTransformer(source, backend="onnx", model_kwargs=settings)

    if not (folder / "onnx/model.onnx").exists():
        onnx(name, export=True).save_pretrained(str(folder))
    if backend == "ONNX":
        return onnx(str(folder), file_name="onnx/model.onnx")
    instructions = backend.split()[-1]
    file = f"onnx/{QUANTIZATIONS[instructions]}"
    if not (folder / file).exists():
        floats = onnx(str(folder), file_name="onnx/model.onnx")
        export_dynamic_quantized_onnx_model(floats, instructions, str(folder))
    return onnx(str(folder), file_name=file)


def serve(backend, name, folder, threads):
    import torch

    torch.set_num_threads(threads)
    clock = time.process_time if threads == 1 else time.perf_counter
    # The libraries print to stdout, which must carry only the answers.
    answers, sys.stdout = sys.stdout, sys.stderr
    model = load(backend, name, folder, threads)
    for line in sys.stdin:
        texts, batch_size = json.loads(line)
        model.encode(texts[:4])
        start = clock()
        model.encode(texts, batch_size=batch_size)
        print(clock() - start, file=answers, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]))
