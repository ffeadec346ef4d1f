"""Lightning's tuner shrinks the batch when PyTorch runs out of memory, but not when cuBLAS does."""

import tempfile

import pytest
from lightning import Trainer
from lightning.pytorch.demos.boring_classes import BoringDataModule, BoringModel
from lightning.pytorch.tuner import Tuner

import cufaultinj

data = BoringDataModule()
data.batch_size = 2
fault = cufaultinj.fault("cublasCreate", code="CUBLAS_STATUS_ALLOC_FAILED", times=1)

with tempfile.TemporaryDirectory() as folder:
    trainer = Trainer(accelerator="cuda", devices=1, logger=False, default_root_dir=folder)
    with fault, pytest.raises(RuntimeError, match="CUBLAS_STATUS_ALLOC_FAILED"):
        Tuner(trainer).scale_batch_size(BoringModel(), datamodule=data, max_trials=2)
