#!/bin/sh
# with_debuginfod.sh FOLDER COMMAND...: runs the command beside a debuginfod that serves the folder. Start it in a
# network namespace of its own, since the server listens on every interface.
set -e
ip link set lo up
# Where ./dev has unpacked the server, the client's library is there too.
libraries=$(find "$(dirname "$(command -v debuginfod)")/../root" -name 'lib*.so*' -printf '%h\n' 2>/dev/null | sort -u | paste -sd :)
debuginfod -vvv -d :memory: -p 8002 -F "$1" >debuginfod.log 2>&1 &
trap 'kill $!' EXIT
until grep -q 'recorded buildid' debuginfod.log; do
    kill -0 $!
    sleep 0.05
done
shift
env -u http_proxy -u HTTP_PROXY LD_LIBRARY_PATH="$libraries" DEBUGINFOD_URLS=http://127.0.0.1:8002 \
    DEBUGINFOD_CACHE_PATH="$PWD/cache" "$@"
