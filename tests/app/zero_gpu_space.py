"""Runs the app as on ZeroGPU, with the real `spaces`. It takes a checkpoint, and prints its address.

There is no GPU here, so the worker's last step is replaced: it takes the emulated CUDA tensors back to the CPU.
"""

import shutil
import sys

import torch

if not torch.version.cuda:  # a build for the CPU lacks what `spaces` replaces on import
    torch.version.cuda, torch._C._cuda_init, torch.cuda._is_in_bad_fork = "12.8", bool, bool

import spaces.zero.torch as device
from spaces.zero.torch.patching import cuda_aliases

from kgner.training.runs import TrainingRun
from kgner_demo import model_registry, server
from kgner_demo.user_sessions import UserSessions
from kgner_demo.workspace import Workspace


def move_tensors_to_cpu(callback):
    assert cuda_aliases, "the shipped model is on no CUDA device"
    for emulated, real in cuda_aliases.items():
        emulated.data = real


def get_workspace_with_run(self, session_key, get_workspace=UserSessions.get_workspace):
    """Give each user a trained model."""
    workspace: Workspace = get_workspace(self, session_key)
    if not workspace.list_runs():
        shutil.copytree(sys.argv[1], TrainingRun.create(workspace.directory / "runs" / "mine", [], {}).model_directory)
    return workspace


device.init, device.pack, device.move = lambda uuid: None, lambda: 0, move_tensors_to_cpu
model_registry.list_shipped_models, UserSessions.get_workspace = lambda: [sys.argv[1]], get_workspace_with_run
model_registry.DEFAULT_MODEL = sys.argv[1]
server.serve(public=True)
