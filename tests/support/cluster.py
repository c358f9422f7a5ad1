"""A small cluster inside namespaces of its own: a head node and three others, with a real Slurm."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.diagnosis import only_child, require_namespaces
from tests.support.lab import Lab, wait_until
from tests.support.remote import SYSTEM_PATH, require_programs

NODES = ("node1", "node2", "node3")
ADDRESSES = {name: f"10.9.0.{number}" for number, name in enumerate(("head", *NODES), 1)}

SLURM_CONF = """
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state-of-slurm
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1
KillOnBadExit=1
# So that node1 passes messages on to node2, as in a large cluster.
TreeWidth=2
GresTypes=gpu
NodeName=node[1-3] CPUs=2 Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES State=UP
"""


class Cluster:
    """From here on `lab` runs everything on the head node. When that ends, so does every process of the cluster."""

    def __init__(self, lab: Lab) -> None:
        if os.geteuid() != 0:
            pytest.skip("only root can make the cluster's network")
        require_programs("ip", "nsenter")
        namespaces = ["--net", "--uts", "--mount", "--pid", "--fork", "--mount-proc"]
        require_namespaces(*namespaces)
        self.lab = lab
        lab.environment["PATH"] = SYSTEM_PATH
        hosts = lab.folder / "etc-hosts"
        hosts.write_text("127.0.0.1 localhost\n" + "".join(f"{ip} {name}\n" for name, ip in ADDRESSES.items()))
        script = f"""hostname head; mount --bind {hosts} /etc/hosts; ip link set lo up
            ip link add name switch type bridge; ip address add {ADDRESSES["head"]}/24 dev switch; ip link set switch up
            echo ready; sleep 600; :"""
        head = only_child(lab.launch("unshare", *namespaces, "--kill-child", "sh", "-ec", script).wait_for("ready").pid)
        lab.prefix = ["nsenter", f"--target={head}", "--net", "--uts", "--mount", "--pid", f"--wd={lab.folder}"]
        for name in NODES:
            self._add_node(name)
        # As ssh does, it starts a shell on the node with nothing of the caller's environment.
        self.remote_shell = lab.folder / "remote-shell"
        kept = " ".join(f"{name}={lab.environment[name]}" for name in ("PATH", "LD_LIBRARY_PATH", "STANDIN_DIR"))
        self.remote_shell.write_text(
            f"#!/bin/sh\nnode=$(cat {lab.folder}/$1.pid) || exit 255\nshift\n"
            f'exec nsenter --target=$node --net --uts env -i HOME={lab.folder} {kept} sh -c "$*"\n'
        )
        self.remote_shell.chmod(0o755)

    def _add_node(self, name: str) -> None:
        script = f"""hostname {name}; ip link set lo up; ip link add name eth0 type veth peer name {name} netns 1
            ip address add {ADDRESSES[name]}/24 dev eth0; ip link set eth0 up; echo $$ >{name}.pid
            echo ready; exec sleep 600"""
        self.lab.launch("unshare", "--net", "--uts", "sh", "-ec", script).wait_for("ready")
        self.output_of("ip", "link", "set", name, "master", "switch", "up")

    def on(self, node: str) -> list[str]:
        return ["nsenter", f"--target={(self.lab.folder / f'{node}.pid').read_text().strip()}", "--net", "--uts"]

    def output_of(self, *command: str | Path) -> str:
        words = [*self.lab.prefix, *command]
        result = subprocess.run(words, env=self.lab.environment, capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def cut_off(self, node: str) -> None:
        """Its packets are lost from now on, with no error to say so."""
        link = self.output_of(*self.on(node), "ip", "-brief", "link", "show", "eth0").split()[2]
        self.output_of("ip", "neighbour", "replace", ADDRESSES[node], "lladdr", link, "dev", "switch")
        self.output_of("ip", "link", "set", node, "down")

    def start_slurm(self) -> None:
        require_programs("munged", "slurmctld", "slurmd", "srun")
        lab, folder = self.lab, self.lab.folder
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder))
        # Slurm asks only that a GPU's device file exists.
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null,/dev/zero,/dev/full,/dev/urandom\n")
        lab.environment["SLURM_CONF"] = str(folder / "slurm.conf")
        (folder / "munge.key").write_bytes(os.urandom(64))
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        lab.launch("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, "munge")
        lab.launch("slurmctld", "-D").wait_for("Running as primary controller")
        for node in NODES:
            lab.launch(*self.on(node), "slurmd", "-D", "-N", node)
        wait_until(lambda: self.output_of("sinfo", "--noheader", "--format=%D %T") == "3 idle\n", "idle nodes")
