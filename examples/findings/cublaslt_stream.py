"""cuBLASLt goes on without a stream that it could not create, and in most processes crashes."""

import signal
import subprocess
import sys

if sys.argv[1:] == ["child"]:
    import torch

    import cufaultinj

    layer = torch.nn.Linear(32 * 62 * 62, 10, device="cuda")
    with cufaultinj.fault("cuStreamCreate", caller="cublasLt*MatmulAlgoGetHeuristic", times=1):
        layer(torch.ones(32, 32 * 62 * 62, device="cuda")).sum().item()
else:
    child = [sys.executable, __file__, "child"]
    assert any(subprocess.run(child).returncode == -signal.SIGSEGV for _ in range(12))
