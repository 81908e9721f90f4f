"""What the benchmarks share."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Bench:
    pmulua: Path
    workload: Path
    folder: Path

    @property
    def output(self) -> Path:
        return self.folder / "out.csv"

    def program(self, name: str) -> str:
        link = self.folder / name
        if not link.exists():
            link.symlink_to(self.workload)
        return str(link)


class Job:
    """A workload on one CPU, which times itself."""

    def __init__(self, bench: Bench) -> None:
        self.process = subprocess.Popen([bench.program("bench-job")], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, bufsize=0)
        assert self.process.stdout
        self.process.stdout.readline()
        self.pids = [self.process.pid, self.ask(f"pin {max(os.sched_getaffinity(0))} + partner")]

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def begin(self, command: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(command.encode() + b"\n")

    def answer(self) -> int:
        assert self.process.stdout
        return int(self.process.stdout.readline())

    def ask(self, command: str) -> int:
        self.begin(command)
        return self.answer()
