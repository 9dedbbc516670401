"""A SLURM cluster of one node on loopback, for the length of a test run."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

MARK = "# Written by multiclosure's `make test-cluster`, which also removes it.\n"
CONFIG = Path("/etc/slurm/slurm.conf")  # the executor plugin drops SLURM_CONF inside jobs, so no other place works
OTHER_CONFIGS = Path("/etc/slurm-llnl/slurm.conf"), Path("/run/slurm/conf/slurm.conf")

SETTINGS = """ClusterName=multiclosure
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={state}/munge.socket
StateSaveLocation={state}/controller
SlurmdSpoolDir={state}/node
SlurmctldPidFile={state}/slurmctld.pid
SlurmdPidFile={state}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MinJobAge=600
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=64000 Gres=gpu:1
PartitionName=unwanted Nodes=localhost Default=YES
PartitionName=cpus Nodes=localhost
PartitionName=gpus Nodes=localhost
"""
GPU = "Name=gpu File=/dev/null\n"  # enough for SLURM to hand out


def foreign_configuration(paths):
    """The first SLURM configuration among these, or in the environment, that is not ours."""
    for variable in "SLURM_CONF", "SLURM_CONF_SERVER":
        if os.environ.get(variable):
            return f"{variable}={os.environ[variable]}"
    present = (path for path in paths if os.path.lexists(path))
    return next((str(path) for path in present if path.is_symlink() or not path.read_text().startswith(MARK)), None)


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.2)
    return result


@contextlib.contextmanager
def cluster():
    gres = CONFIG.with_name("gres.conf")
    if foreign := foreign_configuration([CONFIG, gres, *OTHER_CONFIGS]):
        raise RuntimeError(f"This machine has a SLURM configuration of its own ({foreign}), so no test cluster starts.")
    if os.geteuid() != 0 or not (shutil.which("slurmctld") and shutil.which("munged")):
        raise RuntimeError("The test cluster needs root, and Debian's packages slurm-wlm and munge.")
    with contextlib.ExitStack() as stack:
        state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        state.chmod(0o755)

        def daemon(*command):
            log = stack.enter_context((state / f"{command[0]}.log").open("w"))
            process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True))
            stack.callback(process.terminate)

        with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
            ports = first.getsockname()[1], second.getsockname()[1]
        for path, text in (CONFIG, SETTINGS.format(state=state, ports=ports)), (gres, GPU):
            stack.callback(path.unlink)
            path.write_text(MARK + text)
        (state / "munge.key").touch(0o600)
        (state / "munge.key").write_bytes(os.urandom(128))
        places = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        daemon("munged", "--foreground", *(f"--{option}={state}/munge.{suffix}" for option, suffix in places.items()))
        try:
            wait_until((state / "munge.socket").exists, "munge")
            daemon("slurmctld", "-D")
            daemon("slurmd", "-D", "-N", "localhost")
            wait_until(lambda: "idle" in output("sinfo", "--noheader", "--format=%T").split(), "the node")
        except TimeoutError as error:
            raise RuntimeError("\n".join(log.read_text() for log in state.glob("*.log"))) from error
        try:
            yield
        finally:
            output("scancel", "--user=root")
            wait_until(lambda: not output("squeue", "--noheader"), "the jobs to end")
