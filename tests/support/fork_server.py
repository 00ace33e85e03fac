"""Starts the sandbox's processes by forking one that has done its imports.

Starting Python is most of a test's time, three times a turn. A forked process runs the same
boot.py, and is confined in the same way. tests/sandbox, and every test under FULL_TESTS=1, start
theirs as the product does.
"""

import json
import os
import select
import socket
import sys
import time

WORKER = "selfmod.program.confined.worker"


class ForkServer:
    """Stands in for the `subprocess` module in selfmod.sandbox.run."""

    def __init__(self):
        import subprocess

        self._subprocess, self._server = subprocess, None
        self.PIPE, self.STDOUT = subprocess.PIPE, subprocess.STDOUT
        self._requests, self._theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)

    def Popen(self, command, **options):
        *python, boot, settings = command
        if json.loads(settings)["task"] != WORKER or options["env"].get("LD_LIBRARY_PATH"):
            return self._subprocess.Popen(command, **options)
        self._server = self._server or self._subprocess.Popen(
            [*python, __file__, boot],
            stdin=self._theirs,
            stdout=self.PIPE,  # as its forks will have: sys.stdout remembers whether it can seek
            env=options["env"],
            start_new_session=True,
        )
        return Forked(self._requests, json.loads(settings), options)

    def close(self):
        self._requests.close()
        self._theirs.close()
        if self._server:
            self._server.stdout.close()
            self._server.wait()


class Forked:
    """As much of Popen as the sandbox uses."""

    def __init__(self, requests, settings, options):
        (child_in, stdin), (stdout, child_out), (self._news, news) = os.pipe(), os.pipe(), os.pipe()
        order = json.dumps([settings, options["env"], str(options["cwd"])]).encode()
        socket.send_fds(requests, [order], [news, child_in, child_out, *options["pass_fds"]])
        for descriptor in (news, child_in, child_out):
            os.close(descriptor)
        self.stdin, self.stdout = os.fdopen(stdin, "wb"), os.fdopen(stdout, "rb")
        self.pid, self.returncode = int(os.read(self._news, 12)), None

    def poll(self):
        has_ended = self.returncode is not None or select.select([self._news], [], [], 0)[0]
        return self.wait() if has_ended else None

    def wait(self):
        if self.returncode is None:
            self.returncode = int(os.read(self._news, 12))
            os.close(self._news)
        return self.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stdin.close()
        self.stdout.close()
        self.wait()


def serve(boot_file):
    import importlib
    import runpy
    import signal

    boot = runpy.run_path(boot_file)
    boot["_find_package"]()
    for module in (WORKER, "selfmod.program.confined.statements", "py_compile"):
        importlib.import_module(module)
    requests = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while (request := socket.recv_fds(requests, 1 << 18, 5))[0]:
        order, (news, *descriptors), *_ = request
        if not os.fork():  # only a parent can learn how a process ended
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            if not (child := os.fork()):
                os.setsid()
                os.write(news, b"%12d" % os.getpid())
                os.close(news)
                become_child(boot, *json.loads(order), *descriptors)
            for descriptor in descriptors:
                os.close(descriptor)
            os.write(news, b"%12d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
            os._exit(0)
        for descriptor in (news, *descriptors):
            os.close(descriptor)


def become_child(boot, settings, environment, folder, stdin, stdout, *passed):
    for source, target in ((stdin, 0), (stdout, 1), (stdout, 2)):
        os.dup2(source, target)
    os.close(stdin)
    os.close(stdout)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    sys.argv = [
        "boot.py",
        json.dumps(settings | dict(zip(("report", "ruleset"), passed, strict=False))),
    ]
    boot["main"]()


if __name__ == "__main__":
    serve(sys.argv[1])
