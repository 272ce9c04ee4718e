#!/bin/sh
# Serves a new database in the folder "postgres", on loopback at $PGPORT, to $PGUSER with $PGPASSWORD.
set -e
mkdir postgres
printf '%s\n' "$PGPASSWORD" >postgres/password
chmod o+x . ..
chown -R nobody postgres
cd postgres
as_nobody="setpriv --reuid nobody --regid nogroup --clear-groups --pdeathsig QUIT"
$as_nobody initdb --no-sync --auth md5 --username "$PGUSER" --pwfile password data >/dev/null
# shellcheck disable=SC2086 # a command and its flags
exec $as_nobody postgres -D data -h 127.0.0.1 -k '' -c autovacuum=off -c synchronous_commit=off
