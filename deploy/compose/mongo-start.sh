#!/bin/sh
# Usage: mongo-start.sh DATA_FOLDER COMMAND... Started with no room for its journal, MongoDB can
# confirm a write and then lose it. Docker tries again until there is room.
if [ "$(df -Pk "$1" | awk 'END { print $4 }')" -lt 300000 ]; then
  echo "MongoDB is not started: the disk that holds $1 has less than 300 MB free" >&2
  exit 1
fi
shift
exec "$@"
