# shellcheck shell=bash
# Test hosts on a bridge. A rig that sources this file is restarted as the first process of new
# network, mount, host name and process namespaces, so when it ends, for whatever reason, the kernel
# removes every process, link and mount. None of its namespaces has a route to anywhere else.
#
# The rig's own namespaces are the host `front`, 192.0.2.100. Host `nodeN` is 192.0.2.N.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

if [[ $$ -ne 1 ]]; then
  exec unshare --net --mount --uts --pid --fork --kill-child "$0" "$@"
fi

rig=$1 # A folder for keys, settings and logs.
nodes=()

# outer_pid FILE writes this process's number, as it is known outside the rig.
outer_pid() {
  local pid
  read -r pid _ </proc/self/stat
  echo "$pid" >"$1"
}

# make_network NODE_COUNT
make_network() {
  local number
  printf '127.0.0.1 localhost\n192.0.2.100 front\n' >"$rig/hosts"
  for ((number = 1; number <= $1; ++number)); do
    nodes+=("node$number")
    echo "192.0.2.$number node$number" >>"$rig/hosts"
  done
  printf '%s: files\n' passwd group shadow hosts services protocols >"$rig/nsswitch.conf"
  mount --bind "$rig/hosts" /etc/hosts
  mount --bind "$rig/nsswitch.conf" /etc/nsswitch.conf
  mount -t tmpfs -o mode=755 run /run

  hostname front
  ip -batch - <<END
link set lo up
link add switch type bridge
address add 192.0.2.100/24 dev switch
link set switch up
END
  outer_pid "$rig/front.pid"
}

# start_node NAME FUNCTION runs `FUNCTION NAME` as the first process of a new host, with its output
# in NAME.log.
start_node() {
  export rig
  export -f outer_pid become_node "${2?}"
  ip link add "$1" master switch up type veth peer name "$1-eth"
  # The new host pulls its end of the link over by way of descriptor 3.
  unshare --net --mount --uts --pid --fork bash -euc 'become_node "$@"' node "$@" \
    3</proc/self/ns/net </dev/null >"$rig/$1.log" 2>&1 &
}

become_node() {
  outer_pid "$rig/$1.pid"
  mount -t proc proc /proc
  hostname "$1"
  nsenter --net=/proc/self/fd/3 ip link set "$1-eth" netns 1 name eth0
  exec 3<&-
  ip -batch - <<END
link set lo up
address add 192.0.2.${1#node}/24 dev eth0
link set eth0 up
END
  "$2" "$1" &
  wait # As the first process, it also collects the orphans.
}

# await COMMAND... repeats the command until it succeeds, and fails with the logs after two minutes.
await() {
  local deadline=$((SECONDS + 120))
  until "$@"; do
    if ((SECONDS > deadline)); then
      echo "error: never came true: $*" >&2
      tail --lines=20 "$rig"/*.log >&2
      exit 1
    fi
    sleep 0.05
  done
}

# Prints `ready`, and waits for the end of stdin.
serve() {
  echo ready
  while read -r _; do :; done
}
