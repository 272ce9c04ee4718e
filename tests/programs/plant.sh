#!/bin/sh
# "plant.sh FIRST LAST USUAL SLOW" runs the command SLOW in its calls FIRST to LAST, and else USUAL. It counts them in the
# current folder, which has the file "planted" while SLOW runs.
call=0
[ -f calls ] && read -r call <calls
call=$((call + 1))
echo "$call" >calls
if [ "$call" -lt "$1" ] || [ "$call" -gt "$2" ]; then
    eval "$3"
else
    trap 'rm planted' EXIT
    : >planted
    eval "$4"
fi
