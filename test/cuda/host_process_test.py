"""libcuda as a guest: a process that unloads it, is interrupted or ends does so promptly, and names stay text."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD_ROOT"])
# Only so that a hang ends. What is interrupted here would take longer, or for ever.
PATIENCE_SECONDS = 60

PRELUDE = """
import ctypes, _ctypes, os, signal, sys, threading
from ctypes import byref, c_void_p
cuda = ctypes.CDLL("libcuda.so.1")
context, module, function = c_void_p(), c_void_p(), c_void_p()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
HEAD = ".version 7.0\\n.target sm_70\\n.address_size 64\\n"

def launch(body):
    assert cuda.cuModuleLoadData(byref(module), (HEAD + ".entry k() {" + body + "}").encode()) == 0
    assert cuda.cuModuleGetFunction(byref(function), module, b"k") == 0
    return cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, None, None)

ENDLESS = ".reg .b32 %r; .shared .u32 s; again: ld.volatile.shared.u32 %r, [s]; bra again;"
"""
# Python's own handler would wait for the call to return, as it does on NVIDIA's driver.
AS_A_C_PROGRAM = "signal.signal(signal.SIGINT, signal.SIG_DFL)\n"


class Guest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.variables = {
            "LD_LIBRARY_PATH": str(BUILD),
            "CUVEE_SIM": "gfx1100",
            "CUVEE_CACHE_DIR": str(self.folder / "cache"),
        }

    def start(self, script, *arguments, **variables):
        process = subprocess.Popen(
            [sys.executable, "-c", PRELUDE + script, *arguments],
            cwd=self.folder,
            env=self.variables | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0):
        _, errors = process.communicate(timeout=PATIENCE_SECONDS)
        self.assertEqual(process.returncode, status, errors)
        return errors

    def workers(self):
        """Of this test: they are the processes with its cache in their environment."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                is_worker = b"cuvee-worker" in (process / "cmdline").read_bytes()
                if is_worker and str(self.folder).encode() in (process / "environ").read_bytes():
                    found.append(int(process.name))
            except OSError:
                pass
        return found

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def start_long_compile(self, script):
        """Returns while the worker is stuck, opening a dump file that is a pipe which nobody reads."""
        dumps = self.folder / "dumps"
        self.finish(self.start("assert launch('') == 0", CUVEE_DUMP_DIR=str(dumps)))
        self.wait_until(lambda: not self.workers())
        (listing,) = dumps.glob("*.s")
        shutil.rmtree(dumps)
        dumps.mkdir()
        os.mkfifo(listing)
        process = self.start(script, CUVEE_DUMP_DIR=str(dumps))
        self.wait_until(listing.with_suffix(".ll").exists)
        self.assertIsNone(process.poll())
        self.assertTrue(self.workers())
        return process

    def test_dlclose_with_a_kernel_running_harms_nothing_and_the_library_opens_again(self):
        script = """
assert launch(ENDLESS) == 0
_ctypes.dlclose(cuda._handle)
cuda = ctypes.CDLL("libcuda.so.1")
assert cuda.cuInit(0) == 0 and cuda.cuStreamQuery(None) == 600
_ctypes.dlclose(cuda._handle)
"""
        self.assertEqual(self.finish(self.start(script)), b"")

    def test_ctrl_c_ends_a_wait_for_an_endless_kernel(self):
        process = self.start(AS_A_C_PROGRAM + "assert launch(ENDLESS) == 0; print(flush=True); cuda.cuCtxSynchronize()")
        self.assertTrue(select.select([process.stdout], [], [], PATIENCE_SECONDS)[0])
        os.killpg(process.pid, signal.SIGINT)
        self.assertEqual(self.finish(process, -signal.SIGINT), b"")
        self.wait_until(lambda: not self.workers())

    def test_ctrl_c_ends_a_long_compile_and_its_worker(self):
        process = self.start_long_compile(AS_A_C_PROGRAM + "launch('')")
        os.killpg(process.pid, signal.SIGINT)
        self.assertEqual(self.finish(process, -signal.SIGINT), b"")
        self.wait_until(lambda: not self.workers())

    def test_a_signal_goes_to_the_programs_own_thread(self):
        script = """
assert launch(ENDLESS) == 0
callback = ctypes.CFUNCTYPE(None, c_void_p)(print)
assert cuda.cuLaunchHostFunc(None, callback, None) == 0
# Any thread that does not block it would get it, and end the process.
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.kill(os.getpid(), signal.SIGUSR1)
assert signal.sigwait([signal.SIGUSR1]) == signal.SIGUSR1
"""
        self.assertEqual(self.finish(self.start(script)), b"")

    def test_exit_does_not_wait_for_another_threads_compile(self):
        process = self.start_long_compile("""
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(7))
threading.Thread(target=lambda: (cuda.cuCtxSetCurrent(context), launch("")), daemon=True).start()
while True:
    threading.Event().wait(0.01)
""")
        process.send_signal(signal.SIGUSR1)
        self.assertEqual(self.finish(process, 7), b"")
        self.wait_until(lambda: not self.workers())

    def test_a_path_puts_no_control_code_on_the_terminal_and_reaches_no_shell(self):
        name = "\x1b[2J\x9b\r$(touch ran);`touch ran`é.ptx"
        (self.folder / name).write_text(".version 7.0\n.target sm_70\nnonsense")
        script = "assert cuda.cuModuleLoad(byref(module), os.fsencode(sys.argv[1])) == 218"
        driver = self.finish(self.start(script, name, CUVEE_LOG="trace", PYTHONUTF8="1"))
        command = [BUILD / "cuvee", "compile", name, "--arch=gfx1100", "-o", "out"]
        offline = subprocess.run(command, cwd=self.folder, capture_output=True, check=False).stderr
        for message in (driver.decode(), offline.decode()):
            self.assertIn("\\x1b[2J\\xc2\\x9b\\x0d$(touch ran);`touch ran`é.ptx", message)
            self.assertTrue(message.replace("\n", "").isprintable(), message)
        self.assertFalse((self.folder / "ran").exists())

    def test_a_kernels_name_breaks_neither_the_statistics_nor_a_message(self):
        name = '../a"b\\\x1b[2J'
        source = self.folder / "kernel.ll"
        escaped = "".join(f"\\{ord(letter):02x}" for letter in name)
        source.write_text(f"""
            define amdgpu_kernel void @"{escaped}"(i32 %fails) {{
              %is_set = icmp ne i32 %fails, 0
              br i1 %is_set, label %bad, label %good
            bad:
              call void @llvm.trap()
              br label %good
            good:
              ret void
            }}""")
        build = ["clang", "--no-default-config", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib", "-w"]
        subprocess.run([*build, "-mcode-object-version=5", source, "-o", self.folder / "kernel.co"], check=True)
        script = """
assert cuda.cuModuleLoad(byref(module), b"kernel.co") == 0
assert cuda.cuModuleGetFunction(byref(function), module, os.fsencode(sys.argv[1])) == 0
for fails in (0, 1):
    value = ctypes.c_int(fails)
    assert cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, (c_void_p * 1)(ctypes.addressof(value)), None) == 0
    assert cuda.cuCtxSynchronize() == 719 * fails
"""
        errors = self.finish(self.start(script, name, CUVEE_SIM_STATS="stats"))
        self.assertIn(b'cuvee: kernel ../a"b\\\\x1b[2J trapped.', errors)
        self.assertIn(name, [json.loads(line)["kernel"] for line in (self.folder / "stats").read_text().splitlines()])


if __name__ == "__main__":
    unittest.main()
