#!/usr/bin/env bash
# Runs the README's two commands on the working tree in a bare Debian, and checks that they leave its configuration
# alone. Usage: tests/vm/fresh.sh RELEASE, as root.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.."
# shellcheck source=tests/vm/host.sh
. tests/vm/host.sh
release=$1
root=$PWD/build/vm/fresh-$release

# Every mount is in a namespace that ends with the command.
inside() {
    # shellcheck disable=SC2016 # the inner shell's arguments
    unshare --mount sh -ec 'mount --bind "$0" "$0"; cd "$0"; for folder in proc sys dev; do mount --rbind /$folder $folder; done
        pivot_root . mnt; umount -l /mnt; cd /src/ringside; exec env -i PATH=/usr/bin:/usr/sbin HOME=/root "$@"' "$root" "$@"
}

# The loader's cache is not configuration.
hash_configuration() {
    (cd "$root" && find etc -type f ! -name ld.so.cache -print0 | xargs -0 sha256sum)
}

# Leaves out what packages ship, and what they generate for themselves. A service is enabled by a link that none ships.
list_unpackaged() {
    (cd "$root" && find etc ! -type d -printf '/%p\n') | grep -vxFf <(cat "$root"/var/lib/dpkg/info/*.list) |
        grep -vE '^/etc/(alternatives/|.java/|(inputrc|hosts|networks)$|ssl/certs/|fonts/|ca-certificates.conf$|python3[./])' | sort
}

rm -rf --one-file-system "$root"
mkdir -p "$root"
host_release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
debian_sources | sed "s/ $host_release/ $release/" | mmdebstrap --quiet --variant=minbase "$release" "$root" -
mkdir -p "$root/src/ringside"
git ls-files -z --cached --others --exclude-standard | tar --null --files-from - -c | tar -C "$root/src/ringside" -x
[[ ! -d ../shared ]] || cp -r ../shared "$root/src"
echo '# installed by hand' | install -D -m 644 /dev/stdin "$root/etc/systemd/system/prometheus.service"
configuration=$(hash_configuration) unpackaged=$(list_unpackaged)

status=0
inside ./dev demo | tee "$root/demo.log" || status=1
for answer in 'parse_orders' 'reporter' 'false sharing of stats'; do
    grep -q "$answer" "$root/demo.log" || { echo "FAILED: the demo does not show '$answer'" && status=1; }
done
inside ./dev test || status=1
awk -v allowed=tests/allowed-skips -f tests/summarize "$root/src/ringside/build/test.log" || status=1
(cd "$root" && sha256sum --quiet --check <<<"$configuration") || status=1
diff <(echo "$unpackaged") <(list_unpackaged) || status=1
if ((status)); then
    echo "FAILED on $release; the chroot is $root" >&2
    exit 1
fi
rm -rf --one-file-system "$root"
echo "Both commands work on a bare $release, and changed no configuration and no service"
