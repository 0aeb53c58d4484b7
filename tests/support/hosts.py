"""Several hosts on one Linux machine, which share a network with no way out, and no folder that they can write to.

Each is a set of unnamed namespaces, held by a process that ends when its pipe from the test closes. So the machine's
own network and mounts never change, and nothing outlives the test, even one that is killed.
"""

import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

UNSHARE = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
# Its arguments are the host's name and disk, and the folders to keep in sight although they lie in the machine's /tmp.
BOOT = """
echo "$1" >/proc/sys/kernel/hostname
ip link set lo up
mount --bind "$2/hosts" /etc/hosts
for folder in "${@:3}"; do
  mkdir -p "$2$folder"
  mount --bind -o ro "$folder" "$2$folder"
done
mount --rbind "$2/tmp" /tmp
mount -t tmpfs tmpfs /var/tmp
mount -t tmpfs tmpfs /dev/shm
echo up
read -r || true
"""


def why_no_hosts():
    """What stands in the way, or None."""
    if missing := [tool for tool in ("unshare", "nsenter", "ip") if not shutil.which(tool)]:
        return f"needs Linux with {', '.join(missing)}"
    links = "ip link add name lan type bridge && ip link add name one type veth peer name two"
    trial = subprocess.run([*UNSHARE, "sh", "-c", links], capture_output=True, text=True)
    return f"needs root, to make namespaces: {trial.stderr.strip()}" if trial.returncode else None


@dataclass
class Host:
    name: str
    address: str
    tmp: Path  # where the test sees the host's /tmp
    holder: subprocess.Popen

    def command(self, *words, **env):
        """The command line that runs `words` here, in /tmp and with no environment but `env`."""
        pid = self.holder.pid
        enter = ["nsenter", f"--target={pid}", "--net", "--mount", "--uts", f"--pid=/proc/{pid}/ns/pid_for_children"]
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8"} | env
        variables = [f"{name}={value}" for name, value in env.items()]
        return [*enter, "env", "--ignore-environment", "--chdir=/tmp", *variables, *map(str, words)]

    def run(self, *words, **env):
        subprocess.run(self.command(*words, **env), check=True)

    def power_off(self):
        """The kernel kills every process of the host."""
        self.holder.stdin.close()
        self.holder.wait()


@contextmanager
def hosts_on_a_bridge(folder, names, visible=()):
    """Yields the hosts by name. All can read this Python and the `visible` folders. Their disks are deleted after."""
    addresses = {name: f"10.0.0.{number}" for number, name in enumerate(("switch", *names), 1)}
    table = "127.0.0.1 localhost\n" + "".join(f"{address} {name}\n" for name, address in addresses.items())
    in_tmp = [path for path in (sys.prefix, sys.base_prefix, *visible) if Path(path).is_relative_to("/tmp")]
    with ExitStack() as running:
        folder.mkdir()
        running.callback(shutil.rmtree, folder)
        hosts = {
            name: running.enter_context(_booted(name, address, folder / name, table, in_tmp))
            for name, address in addresses.items()
        }
        switch = hosts.pop("switch")
        switch.run("sh", "-c", "ip link add name lan up type bridge")
        for host in hosts.values():
            _plug_in(host, switch)
        yield hosts


@contextmanager
def _booted(name, address, disk, hosts_table, visible):
    (disk / "tmp").mkdir(parents=True)
    (disk / "hosts").write_text(hosts_table)
    command = [*UNSHARE, "bash", "-euc", BOOT, "boot", name, disk, *visible]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "up\n", f"{name} did not start"
        yield Host(name, address, disk / "tmp", holder)


def _plug_in(host, switch):
    # From outside the switch's own processes, since only there has the host's holder a number.
    cable = f"ip link add name {host.name} up master lan type veth peer name eth0 netns {host.holder.pid}"
    subprocess.run(["nsenter", f"--target={switch.holder.pid}", "--net", *cable.split()], check=True)
    host.run("sh", "-c", f"ip address add {host.address}/24 dev eth0 && ip link set eth0 up")
