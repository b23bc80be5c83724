#!/bin/sh
# Usage: nats-health.sh STORE_FOLDER MONITOR_URL. By itself, /healthz passes on a full disk.
set -e
if [ "$(df -Pk "$1" | awk 'END { print $4 }')" -lt 4096 ]; then
  echo "The disk that holds $1 is full"
  exit 1
fi
wget -Y off -T 2 -qO- "$2/healthz"
# It reads every stream's state, so a frozen one makes it time out.
wget -Y off -T 2 -qO /dev/null "$2/jsz?streams=true"
