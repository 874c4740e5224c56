"""Hosts that are network namespaces on a bridge, each with an sshd and a link of a chosen rate."""

import math
import os
import subprocess
import sys
import time
from pathlib import Path


def run(*words: str | Path) -> None:
    subprocess.run(words, check=True)


class Hosts:
    """Nothing is cleaned up here: the kernel removes it all when this process ends."""

    def __init__(self, folder: Path, count: int) -> None:
        if os.getpid() != 1:
            sys.exit("error: run scripts/bench/scale, which makes the namespaces that this needs")
        self.addresses = [f"192.0.2.{number}" for number in range(1, count + 1)]
        self.ssh_config = folder / "ssh_config"
        self.folder = folder
        self.links = [f"node{number}" for number in range(1, count + 1)]

        run("mount", "-t", "tmpfs", "-o", "mode=755", "run", "/run")
        Path("/run/sshd").mkdir()
        run("ip", "link", "set", "lo", "up")
        run("ip", "link", "add", "switch", "up", "type", "bridge")
        run("ip", "address", "add", "192.0.2.100/24", "dev", "switch")
        for key in ("host", "user"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
        (folder / "known_hosts").write_text("* " + (folder / "host.pub").read_text())
        self.ssh_config.write_text(
            f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
            f"UserKnownHostsFile {folder}/known_hosts\nKexAlgorithms curve25519-sha256\n"
        )
        # With another HOME, the user's own start-up files stay out of the logins.
        (folder / "sshd_config").write_text(
            f"HostKey {folder}/host\nPidFile none\nStrictModes no\nPermitUserRC no\n"
            f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\n"
            f"SetEnv HOME={folder} EDL_CACHE_DIR={folder}/cache\n"
        )
        for name, address in zip(self.links, self.addresses, strict=True):
            self.add_host(name, address)

    def add_host(self, name: str, address: str) -> None:
        """The host's namespace and the bridge's end of its link both get `name`."""
        run("ip", "netns", "add", name)
        peer = ("peer", "name", "eth0", "netns", name)
        run("ip", "link", "add", name, "master", "switch", "up", "type", "veth", *peer)
        run("ip", "-n", name, "link", "set", "lo", "up")
        run("ip", "-n", name, "link", "set", "eth0", "up")
        run("ip", "-n", name, "address", "add", f"{address}/24", "dev", "eth0", "noprefixroute")
        # Linux's usual congestion control, whatever this machine's default is.
        run("ip", "-n", name, "route", "add", "192.0.2.0/24", "dev", "eth0", "congctl", "cubic")
        log = self.folder / f"{name}.log"
        log.touch()
        sshd = ["/usr/sbin/sshd", "-D", "-E", str(log), "-f", str(self.folder / "sshd_config")]
        process = subprocess.Popen(["ip", "netns", "exec", name, *sshd])
        while "Server listening" not in log.read_text():
            if process.poll() is not None:
                sys.exit(f"{log.read_text()}error: sshd did not start")
            time.sleep(0.01)

    def shape(self, gigabits: float) -> None:
        """Sets both directions of every link. The queues are deep, so no packet is dropped."""
        queue = ["tbf", "rate", f"{gigabits}gbit", "burst", "72kb", "limit", "64mb"]
        if math.isinf(gigabits):
            queue = ["pfifo", "limit", "10000"]
        for name in self.links:
            run("tc", "qdisc", "replace", "dev", name, "root", *queue)
            run("tc", "-n", name, "qdisc", "replace", "dev", "eth0", "root", *queue)

    def bytes_moved(self, first_hosts: int) -> int:
        """All that the links of so many hosts have carried so far, in both directions."""
        total = 0
        for line in Path("/proc/net/dev").read_text().splitlines():
            name, _, counts = line.partition(":")
            if name.strip() in self.links[:first_hosts]:
                received, sent = counts.split()[0:9:8]
                total += int(received) + int(sent)
        return total
