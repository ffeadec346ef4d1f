"""Prints what a program can see of how it was started, and then allocates."""

import atexit
import os
import resource
import signal
import stat
import sys
import threading
import traceback
import zlib

import slow

job, streams = os.environ["CUFAULTINJ_JOB"], (sys.stdin, sys.stdout, sys.stderr)
print(__name__, sorted(globals()), sys.argv, sys.orig_argv, sys.flags, os.getcwd())
print(sys.path, getattr(sys, "customized", None), traceback.format_stack())
print(zlib.crc32(ascii(sorted(os.environ.items())).replace(job, "").encode()))
print([(stat.S_IFMT(os.fstat(it.fileno()).st_mode), it.seekable()) for it in streams])
print(sys.stdin.read(), slow.source.read(6), len(os.listdir("/proc/self/fd")), flush=True)
print(os.getpgrp() == os.getpid(), os.getsid(0) == os.getppid(), signal.pthread_sigmask(0, []))
print([str(signal.getsignal(it))[-6:] for it in signal.Signals])
print(resource.getrlimit(resource.RLIMIT_CORE))
os.write(slow.own_stdout, b"through the module's descriptor\n")
atexit.register(print, "the program's exit handler")
threading.Thread(target=lambda: print(threading.main_thread().join(), "after main")).start()
slow.start()
slow.allocate()
