"""Runs work in child processes, so that a crash or a hang is a result like any other."""

import multiprocessing
import signal
from multiprocessing.connection import wait

from .comparison import Failure

PATIENCE_SECONDS = 300


class Worker:
    """Sends back each item that `work` yields for a task, as it comes."""

    def __init__(self, work):
        self.connection, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(target=self.serve, args=(work, theirs))
        self.process.start()
        theirs.close()

    def serve(self, work, connection):
        self.connection.close()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        while task := connection.recv():
            signal.alarm(PATIENCE_SECONDS)
            for item in work(*task):
                connection.send(item)
            signal.alarm(0)

    def receive(self):
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            code = self.process.exitcode
            reason = (
                "hung" if code == -signal.SIGALRM else f"died of {signal.Signals(-code).name}" if code < 0 else "raised"
            )
            return Failure("crash", f"the process {reason}")

    def stop(self):
        self.process.kill()
        self.process.join()


def alone(work, *task):
    """The first item, from a process of its own."""
    worker = Worker(work)
    try:
        worker.connection.send(task)
        return worker.receive()
    finally:
        worker.stop()


def in_parallel(work, seeds, targets, jobs):
    """Yields each seed and target with the item that `work(seed, targets)` gives for it."""
    seeds, busy = iter(seeds), {}

    def assign(worker, seed, pending):
        if seed is None:
            return worker.stop()
        worker.connection.send((seed, pending))
        busy[worker.connection] = worker, seed, pending

    try:
        for _ in range(jobs):
            assign(Worker(work), next(seeds, None), list(targets))
        while busy:
            for connection in wait(list(busy)):
                worker, seed, pending = busy[connection]
                item, target = worker.receive(), pending.pop(0)
                if worker.process.exitcode is not None or not pending:
                    del busy[connection]
                    worker = worker if worker.process.exitcode is None else Worker(work)
                    assign(worker, *((seed, pending) if pending else (next(seeds, None), list(targets))))
                yield seed, target, item
    finally:
        for worker, _, _ in busy.values():
            worker.stop()
